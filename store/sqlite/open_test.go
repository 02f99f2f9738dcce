package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sync/errgroup"

	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

// direct opens the file as another program would.
func direct(t *testing.T, path, sql string) *sqlite3.Conn {
	t.Helper()
	db, err := sqlite3.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	must(t, db.Exec(sql))
	return db
}

func setting(t *testing.T, s *Store, name string) (value int64) {
	must(t, s.read(t.Context(), func(t *tx) error {
		value = t.number(`PRAGMA ` + name)
		return nil
	}))
	return value
}

func TestFilesArePrivateAndNamedAsGiven(t *testing.T) {
	for _, name := range []string{":memory:", "file:x?mode=ro", "a b/%41#\n\xff'/é.db"} {
		t.Chdir(t.TempDir())
		path := "new/" + name
		if !strings.Contains(name, "/") {
			path = name
		}
		s := open(t, path)
		must(t, s.Ask(t.Context(), storetest.Create(t, s, "ws").ID, store.Request{}))
		modes := map[string]os.FileMode{path: 0o600, path + "-wal": 0o600, path + "-shm": 0o600, path + "-bell": 0o600}
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			modes[dir] = 0o700
		}
		for file, want := range modes {
			info, err := os.Stat(file)
			must(t, err)
			if info.Mode().Perm() != want {
				t.Errorf("%q has mode %v", file, info.Mode())
			}
		}
	}
}

func TestOtherFilesAreRefusedUntouched(t *testing.T) {
	for cause, prepare := range map[string]func(path string){
		"another program's": func(path string) { must(t, direct(t, path, `CREATE TABLE notes (text)`).Close()) },
		"of its own":        func(path string) { must(t, direct(t, path, `PRAGMA application_id = 7`).Close()) },
		"not a database":    func(path string) { must(t, os.WriteFile(path, []byte(strings.Repeat("notes\n", 200)), 0o600)) },
		"upgrade fsmount": func(path string) {
			must(t, open(t, path).Close())
			must(t, direct(t, path, fmt.Sprint(`PRAGMA user_version = `, store.Format+1)).Close())
		},
	} {
		path := filepath.Join(t.TempDir(), "db")
		prepare(path)
		before, err := os.ReadFile(path)
		must(t, err)
		_, err = Open(t.Context(), path)
		if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, store.ErrNewerFormat) != (cause == "upgrade fsmount") {
			t.Errorf("got %v, want %q", err, cause)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, before) {
			t.Errorf("%s: the file changed", cause)
		}
	}
	for path, cause := range map[string]string{"": "empty", t.TempDir(): "not a regular file"} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestManyProcessesMakeTheTables(t *testing.T) {
	const variable, processes, files = "FSMOUNT_TEST_SQLITE_CHILD", 12, 5
	if dir := os.Getenv(variable); dir != "" {
		lockPatience = 2 * time.Minute // with the race detector, a dozen processes can queue for longer than the default
		for i := range files {
			s := open(t, filepath.Join(dir, "new", fmt.Sprint(i)))
			storetest.Create(t, s, fmt.Sprint(os.Getpid())).Commit()
			must(t, s.Close())
		}
		return
	}
	dir := t.TempDir()
	var group errgroup.Group
	for range processes {
		group.Go(func() error {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"="+dir)
			if output, err := child.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
	}
	must(t, group.Wait())
	for i := range files {
		s := open(t, filepath.Join(dir, "new", fmt.Sprint(i)))
		heads, err := s.List(t.Context(), "")
		must(t, err)
		if got := [...]int64{int64(len(heads)), setting(t, s, "page_size"), setting(t, s, "auto_vacuum")}; got != [...]int64{processes, 8192, 2} {
			t.Errorf("namespaces, page size and vacuum mode: %v", got)
		}
	}
}
