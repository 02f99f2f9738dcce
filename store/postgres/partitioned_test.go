package postgres

import (
	"os"
	"testing"

	"github.com/fsmount/fsmount/internal/pgtest"
)

func TestConformanceWhenPartitioned(t *testing.T) {
	url := pgtest.URL(t)
	open(t, url)
	script, err := os.ReadFile("../../deploy/postgres/partition.sql")
	must(t, err)
	execute(t, connect(t, url), string(script))
	conform(t, url, false)
}
