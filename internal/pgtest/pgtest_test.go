package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func value(t *testing.T, conn *pgx.Conn, sql string) (result string) {
	t.Helper()
	check(t, conn.QueryRow(t.Context(), sql, pgx.QueryExecModeSimpleProtocol).Scan(&result))
	return result
}

func TestDatabaseIsDroppedDespiteConnections(t *testing.T) {
	admin := URL(t)
	db, err := NewDatabase(admin)
	check(t, err)
	connect(t, db.URL)
	check(t, db.Drop())
	if execute(db.URL, "SELECT 1") == nil {
		t.Error("the database outlived Drop")
	}
}

func TestCommitSurvivesCrashAndFailover(t *testing.T) {
	primary := Start(t, "work_mem=7MB")
	check(t, execute(primary.URL(), "CREATE TABLE t AS SELECT 'crash' AS survived"))
	primary.Stop(Immediate)
	if execute(primary.URL(), "SELECT 1") == nil {
		t.Fatal("a stopped server answered")
	}
	primary.Start()

	standby := primary.Standby()
	check(t, execute(primary.URL(), "UPDATE t SET survived = survived || ', failover'"))
	primary.Stop(Immediate)
	standby.Promote()

	conn := connect(t, MultiHostURL(primary.Addr(), standby.Addr()))
	got := value(t, conn, "DELETE FROM t RETURNING survived || ', ' || current_setting('work_mem')")
	if want := "crash, failover, 7MB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBouncerSharesItsPool(t *testing.T) {
	url := Bouncer(t, URL(t), 1)
	const backend = "SELECT pg_backend_pid()::text"
	if a, b := value(t, connect(t, url), backend), value(t, connect(t, url), backend); a != b {
		t.Errorf("a pool of one used backends %s and %s", a, b)
	}
}
