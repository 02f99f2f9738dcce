package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

func TestNothingIsCommittedToAFileThatIsGone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := open(t, path)
	m := storetest.Create(t, s, "ws")
	m.Make(store.Root, "f", store.TypeRegular)
	waits := func(when string) {
		t.Helper()
		if err := s.Commit(t.Context(), m.Batch()); !errors.Is(err, store.ErrUnavailable) {
			t.Fatalf("%s: got %v, want ErrUnavailable", when, err)
		}
	}
	must(t, os.Rename(path, path+".aside"))
	waits("with no file")
	must(t, os.WriteFile(path, nil, 0o600))
	waits("with another file")
	must(t, os.Rename(path+".aside", path))
	m.Commit()
}

func TestCommitsFlushTheDrivesCache(t *testing.T) {
	if setting(t, open(t, filepath.Join(t.TempDir(), "db")), "fullfsync") != 1 {
		t.Error("fullfsync is off")
	}
}
