package sqlite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/fsmount/fsmount/store/storetest"
)

func TestCostsDoNotGrow(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "db"))
	s.checkpoints.stop() // it would borrow connections while they are counted
	storetest.CheckCosts(t, s, func() (steps int64) {
		for _, c := range s.pool.idle {
			for _, statement := range c.statements {
				steps += int64(statement.Status(sqlite3.STMTSTATUS_VM_STEP, false))
				if statement.Status(sqlite3.STMTSTATUS_REPREPARE, false) > 0 && strings.Contains(statement.SQL(), "?") {
					t.Fatalf("planned more than once: %s", statement.SQL())
				}
			}
		}
		return steps
	}, 100)
}
