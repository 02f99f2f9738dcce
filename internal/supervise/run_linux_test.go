package supervise

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/exit"
)

func TestStatuses(t *testing.T) {
	for want, argv := range map[int][]string{
		7:   {"sh", "-c", `exit "$1"`, "sh", "7"},
		137: {"sh", "-c", "kill -9 $$"},
		126: {"/dev/null"},
		127: {"./missing"},
	} {
		got, err := Run(t.Context(), argv, t.TempDir(), nil)
		if err != nil {
			got = exit.Explain(err).Code
		}
		if got != want {
			t.Errorf("%q: got %d, %v", argv, got, err)
		}
	}
}

func TestStoppingReachesDescendants(t *testing.T) {
	dir := t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	go func() {
		for _, err := os.Stat(filepath.Join(dir, "ready")); err != nil && ctx.Err() == nil; _, err = os.Stat(filepath.Join(dir, "ready")) {
			time.Sleep(5 * time.Millisecond)
		}
		stop()
	}()
	// The shell outlasts SIGTERM, and so reports how its own child ended.
	script := `trap : TERM; sh -c ': > ready; exec sleep 60'; exit $(($? - 100))`
	if got, err := Run(ctx, []string{"sh", "-c", script}, dir, nil); got != 43 {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestEnvironmentWithholdsTheDatabase(t *testing.T) {
	const url = "postgres://app:secret@db.example.com/app"
	for name, value := range map[string]string{
		"FSMOUNT_DB": "sqlite:other", "DATABASE_URL": url, "PGPASSWORD": "secret", "PGSSLKEY": "key", "PGP_KEY": "kept",
		"FSMOUNT_DB_FILE": "/run/secrets/db", "FSMOUNT_REQUIRE_DB": "1", "FSMOUNT_SECRET": "secret", "FSMOUNT_SECRET_FILE": "/run/secrets/key",
		"NOTIFY_SOCKET": "/run/notify", "FSMOUNT_MAX_BYTES": "kept",
	} {
		t.Setenv(name, value)
		if got := slices.Contains(Environment(url, "notes", "/w"), name+"="+value); got != (value == "kept") {
			t.Errorf("%s passed on: %t", name, got)
		}
	}
}
