package postgres

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/store/storetest"
)

// Tuples show a scan that filters rows. Pages show one that filters within an index.
func TestCostsDoNotGrow(t *testing.T) {
	for unit, c := range map[string]struct {
		counter string
		slack   int64
	}{
		"tuples": {"pg_stat_get_tuples_returned", 20},
		"pages":  {"pg_stat_get_blocks_fetched", 60},
	} {
		t.Run(unit, func(t *testing.T) {
			u, err := url.Parse(pgtest.URL(t))
			must(t, err)
			query := u.Query()
			query.Set("pool_max_conns", "1")
			u.RawQuery = query.Encode()
			s := open(t, u.String())

			storetest.CheckCosts(t, s, func() (spent int64) {
				must(t, s.with(t.Context(), func(conn *pgconn.PgConn) error {
					err := conn.Exec(t.Context(), "SELECT pg_stat_force_next_flush()").Close()
					if err != nil {
						return err
					}
					count, err := queryInt(t.Context(), conn,
						"SELECT sum("+c.counter+"(oid)) + 1 FROM pg_class WHERE relnamespace = 'fsmount'::regnamespace")
					spent = int64(count)
					return err
				}))
				return spent
			}, c.slack)
		})
	}
}
