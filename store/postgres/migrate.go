package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fsmount/fsmount/store"
)

// migrations has a folder for each format, whose files run in order.
//
//go:embed migrations
var migrations embed.FS

// migrate brings the schema up to store.Format. Where it is there already, that
// takes one query and no privilege but SELECT.
func (s *Store) migrate(ctx context.Context) error {
	var format int
	var version string
	err := s.with(ctx, func(conn *pgconn.PgConn) (err error) {
		if version = conn.ParameterStatus("server_version"); isTooOld(version) {
			return nil
		}
		s.standby.Store(conn.ParameterStatus("in_hot_standby") == "on")
		format, err = queryInt(ctx, conn, "SELECT max(version) FROM fsmount.format")
		if hasCode(err, pgerrcode.UndefinedTable, pgerrcode.InvalidSchemaName) || err == nil && format < store.Format {
			format, err = upgrade(ctx, conn)
		}
		return err
	})
	if isTooOld(version) {
		return fmt.Errorf("this server runs Postgres %q, and fsmount needs %d or later", version, oldestServer)
	}
	if errors.Is(err, store.ErrDenied) && !errors.Is(err, standbyError{}) {
		return fmt.Errorf("%w; the first use needs CREATE on the database, and later ones need USAGE on schema fsmount and rights to its tables", err)
	}
	if err == nil && format > store.Format {
		return fmt.Errorf("%w (format %d; this one reads %d): upgrade fsmount", store.ErrNewerFormat, format, store.Format)
	}
	return err
}

const oldestServer = 14

func isTooOld(version string) bool {
	var major int
	_, err := fmt.Sscanf(version, "%d", &major)
	return err == nil && major < oldestServer
}

// upgrade runs the missing migrations in one transaction, one process at a time.
// On an error the pool discards the connection, which rolls it back.
func upgrade(ctx context.Context, conn *pgconn.PgConn) (format int, err error) {
	// The catalog is read directly: to_regclass may answer from before the lock.
	found, err := queryInt(ctx, conn, `BEGIN ISOLATION LEVEL READ COMMITTED;
		SELECT pg_advisory_xact_lock(hashtext('fsmount'), 0);
		SELECT (SELECT count(*) FROM pg_namespace WHERE nspname = 'fsmount')
			+ (SELECT count(*) FROM pg_tables WHERE schemaname = 'fsmount' AND tablename = 'format')`)
	if err != nil {
		return 0, err
	}
	var script string
	switch found {
	case 0:
		script = "CREATE SCHEMA fsmount;"
	case 2:
		if format, err = queryInt(ctx, conn, "SELECT max(version) FROM fsmount.format"); err != nil {
			return 0, err
		}
	}
	for ; format < store.Format; format++ {
		files, err := fs.Glob(migrations, fmt.Sprintf("migrations/%04d/*.sql", format+1))
		if err != nil {
			return 0, err
		}
		for _, file := range files {
			text, err := migrations.ReadFile(file)
			if err != nil {
				return 0, err
			}
			script += string(text)
		}
		script += fmt.Sprintf("INSERT INTO fsmount.format VALUES (%d);", format+1)
	}
	return format, conn.Exec(ctx, script+"COMMIT").Close()
}

// queryInt returns the one value that the last statement of sql selects.
func queryInt(ctx context.Context, conn *pgconn.PgConn, sql string) (int, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(results[len(results)-1].Rows[0][0]))
}
