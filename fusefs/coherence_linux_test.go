package fusefs_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/fusefs"
	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/mountpoint"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mounted returns a mount's directory and tree, and a way to change it as a guest.
func mounted(t *testing.T) (dir string, served *tree.Tree, update func(func(*tree.Tree) error)) {
	ctx, dir := context.Background(), t.TempDir()
	s, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "db"))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	db := session.NewDB(s, session.Config{Log: zap.NewNop(), Cache: content.NewCache(1 << 20), Defaults: quota.Default, Patience: time.Minute})
	holder, err := db.Own(ctx, "space", session.OwnOptions{StateDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, holder.Close(ctx)) })
	server, err := fusefs.Mount(dir, holder, fusefs.Options{UID: uint32(os.Getuid()), GID: uint32(os.Getgid())})
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	deadline := time.AfterFunc(time.Minute, func() { _ = server.Close() })
	t.Cleanup(func() { deadline.Stop(); must(t, errors.Join(mountpoint.Detach(dir, true), server.Close())) })
	return dir, holder.Tree(), func(change func(*tree.Tree) error) {
		t.Helper()
		q := store.Query{Name: "space", From: store.Root, Dirs: []store.Ino{store.Root}}
		must(t, db.Update(ctx, q, false, func(v *session.Visit) error { return change(v.Tree) }))
	}
}

func makeFile(t *testing.T, in *tree.Tree, name, text string) store.Ino {
	inode, err := in.Make(t.Context(), store.Root, name, tree.Spec{Mode: store.TypeRegular | 0o644, UID: store.WorkspaceOwner})
	must(t, errors.Join(err, in.Replace(t.Context(), inode.Ino, tree.Content{Data: []byte(text)})))
	return inode.Ino
}

func sizeOf(path string) int64 {
	st := unix.Stat_t{Size: -1}
	_ = unix.Stat(path, &st)
	return st.Size
}

func TestRenameThatWaitedForAGuestMovesTheGuestsFile(t *testing.T) {
	dir, _, update := mounted(t)
	update(func(in *tree.Tree) error { makeFile(t, in, "a", "old"); return nil })
	sizeOf(dir + "/a")
	renamed := make(chan error, 1)
	rename := sync.OnceFunc(func() { go func() { renamed <- unix.Rename(dir+"/a", dir+"/b") }() })
	update(func(in *tree.Tree) error {
		rename()
		time.Sleep(50 * time.Millisecond)
		if in.Rename(t.Context(), store.Root, "a", store.Root, "kept", tree.Overwrite) != nil {
			return in.Replace(t.Context(), store.Root+1, tree.Content{Data: []byte("newer")}) // its first turn ran out
		}
		makeFile(t, in, "a", "newer")
		return nil
	})
	must(t, <-renamed)
	if size := sizeOf(dir + "/b"); size != int64(len("newer")) {
		t.Errorf("the renamed file has %d bytes", size)
	}
}

// An invalidation that overtook the answer to a lookup would leave its attributes cached for good.
func TestGuestWaitsForALookupThatIsOnItsWay(t *testing.T) {
	dir, served, update := mounted(t)
	var ino store.Ino
	update(func(in *tree.Tree) error { ino = makeFile(t, in, "a", "old"); return nil })
	_, err := served.Lookup(t.Context(), store.Root, "a") // an answer that the kernel has yet to take in
	must(t, err)
	var arriving atomic.Bool
	arrived := make(chan struct{})
	arrive := sync.OnceFunc(func() {
		time.AfterFunc(200*time.Millisecond, func() { arriving.Store(true); sizeOf(dir + "/a"); close(arrived) })
	})
	update(func(in *tree.Tree) error {
		arrive()
		return in.Replace(t.Context(), ino, tree.Content{Data: []byte("newer")})
	})
	if !arriving.Load() {
		t.Error("the guest returned before the kernel could be told")
	}
	<-arrived
}
