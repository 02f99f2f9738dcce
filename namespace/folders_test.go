package namespace_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func inFolder(t *testing.T, base, name string) (*namespace.DB, fixture) {
	db, err := namespace.Open(t.Context(), "dir:"+base, namespace.Options{})
	must(t, err)
	parsed, err := namespace.ParseName(name, namespace.Values{})
	must(t, err)
	return db, fixture{T: t, ctx: t.Context(), ns: db.Namespace(parsed)}
}

func (f fixture) wantOnDisk(folder, want string) {
	f.Helper()
	entries, err := os.ReadDir(folder)
	f.must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	f.wantEqual(strings.Join(names, " "), want)
}

func TestAgnoFolderOpensAsItIs(t *testing.T) {
	base := t.TempDir()
	folder := filepath.Join(base, "team%2fzo%c3%ab")
	must(t, os.MkdirAll(filepath.Join(folder, "notes"), 0o755))
	must(t, os.WriteFile(filepath.Join(folder, "notes/a.md"), []byte("from Agno\n"), 0o600))
	must(t, unix.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	db, f := inFolder(t, base, "Team/Zoë")

	f.wantText("notes/a.md", "from Agno\n")
	f.wantError(errorOf(f.ns.Read(f.ctx, "pipe")), namespace.ErrNotRegular)
	f.wantOnDisk(base, "team%2fzo%c3%ab")

	f.must(errorOf(f.ns.SetLimits(f.ctx, quota.Limits{MaxBytes: 12})))
	f.write("b", "12")
	f.wantError(errorOf(f.ns.WriteText(f.ctx, "new/c", "3")), quota.ErrExceeded)
	f.wantOnDisk(folder, "b notes pipe")
	infos, err := db.List(f.ctx, "")
	f.must(err)
	f.wantEqual([]any{len(infos), infos[0].Name, infos[0].Usage, infos[0].Limits.MaxBytes}, []any{1, f.ns.Name(), quota.Usage{Bytes: 12, Files: 3, Dirs: 1}, int64(12)})

	for _, err := range []error{errorOf(f.ns.Own(f.ctx, namespace.OwnOptions{})), errorOf(f.ns.At(1)), errorOf(f.ns.Watch(f.ctx, 0))} {
		f.wantError(err, namespace.ErrUnsupported)
	}
	f.must(errorOf(f.ns.Drop(f.ctx, false)))
	f.wantError(errorOf(f.ns.Info(f.ctx)), namespace.ErrNoNamespace)
	f.write("again", "with the default limits")
}

func TestFolderIsMadeOnlyByASuccess(t *testing.T) {
	base := t.TempDir()
	_, f := inFolder(t, base, "new")
	f.wantError(errorOf(f.ns.Read(f.ctx, "a")), namespace.ErrNoNamespace)
	f.wantError(f.ns.Remove(f.ctx, "a", false), namespace.ErrNotFound)
	f.wantOnDisk(base, "")
}

func TestFolderKeepsToItself(t *testing.T) {
	base := t.TempDir()
	_, other := inFolder(t, base, "other")
	other.write("secret", "")
	must(t, os.Symlink("other", filepath.Join(base, "alias")))
	if _, f := inFolder(t, base, "alias"); errorOf(f.ns.Read(f.ctx, "secret")) == nil {
		t.Error("a link led into another namespace")
	}
}

func TestReplacedFileIsAlwaysWhole(t *testing.T) {
	base := t.TempDir()
	_, f := inFolder(t, base, "ws")
	texts := []string{strings.Repeat("a", 100_000), strings.Repeat("b", 50_000)}
	f.write("f", texts[0])
	ctx, stop := context.WithCancel(f.ctx)
	var editor errgroup.Group
	editor.Go(func() error {
		for ctx.Err() == nil {
			if data, err := os.ReadFile(filepath.Join(base, "ws/f")); string(data) != texts[0] && string(data) != texts[1] {
				return errors.Join(errors.New("it was half written"), err)
			}
		}
		return nil
	})
	for i := range 30 {
		f.write("f", texts[i%2])
	}
	stop()
	f.must(editor.Wait())
}

func TestWaitForAFolderEndsWithTheContext(t *testing.T) {
	_, f := inFolder(t, t.TempDir(), "ws")
	f.must(f.update(func(*namespace.Writer) error {
		ctx, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
		defer cancel()
		f.wantError(f.ns.Mkdir(ctx, "late"), context.DeadlineExceeded)
		return nil
	}))
	f.wantTree("")
}
