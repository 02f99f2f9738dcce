package session_test

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/fsck"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/sqlite"
)

const spaceName = "space"

var (
	rootQuery = store.Query{Name: spaceName, From: store.Root}
	plainFile = tree.Spec{Mode: store.TypeRegular | 0o644}
)

// fault stands around one call of a store. Its request is a Query, a *Batch, a Tending, an Attendance or a list of BlockRange.
type fault func(ctx context.Context, request any, call func() error) error

// wire is one process's way to a store, on which a test can delay or fail calls.
type wire struct {
	store.Store
	fault atomic.Pointer[fault]
}

func (w *wire) set(f fault) { w.fault.Store(&f) }

func (w *wire) pass(ctx context.Context, request any, call func() error) error {
	if f := w.fault.Load(); f != nil && *f != nil {
		return (*f)(ctx, request, call)
	}
	return call()
}

func (w *wire) Load(ctx context.Context, q store.Query) (rows *store.Rows, err error) {
	err = w.pass(ctx, q, func() error { rows, err = w.Store.Load(ctx, q); return err })
	return rows, err
}

func (w *wire) Blocks(ctx context.Context, family int64, ranges []store.BlockRange) (blocks []store.Block, err error) {
	err = w.pass(ctx, ranges, func() error { blocks, err = w.Store.Blocks(ctx, family, ranges); return err })
	return blocks, err
}

func (w *wire) Commit(ctx context.Context, b *store.Batch) error {
	return w.pass(ctx, b, func() error { return w.Store.Commit(ctx, b) })
}

func (w *wire) Tend(ctx context.Context, id store.ID, t store.Tending) (head store.Head, requests []store.Request, err error) {
	err = w.pass(ctx, t, func() error { head, requests, err = w.Store.Tend(ctx, id, t); return err })
	return head, requests, err
}

func (w *wire) Attend(ctx context.Context, id store.ID, a store.Attendance) (head store.Head, members []store.Member, err error) {
	err = w.pass(ctx, a, func() error { head, members, err = w.Store.Attend(ctx, id, a); return err })
	return head, members, err
}

// noCommits is a database that takes everything but commits.
func noCommits(_ context.Context, request any, call func() error) error {
	if _, isCommit := request.(*store.Batch); isCommit {
		return store.ErrUnavailable
	}
	return call()
}

// rig is a database with one namespace, which must pass fsck when the test ends.
type rig struct {
	*testing.T
	ctx      context.Context
	store    store.Store
	stateDir string
	guest    *session.DB
	id       store.ID
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, stateDir: t.TempDir()}
	s, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "db"))
	r.must(err)
	t.Cleanup(func() { r.must(s.Close()) })
	r.store = s
	r.guest, _ = r.process()
	head, err := r.guest.Ensure(ctx, spaceName, quota.Limits{})
	r.must(err)
	r.id = head.ID
	t.Cleanup(func() {
		if problems, err := fsck.Check(ctx, s, r.id, 0); err != nil || len(problems) > 0 {
			t.Errorf("fsck: %v\n%s", err, strings.Join(problems, "\n"))
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// process returns a DB with a cache and a wire of its own.
func (r *rig) process() (*session.DB, *wire) {
	w := &wire{Store: r.store}
	return session.NewDB(w, session.Config{Log: zap.NewNop(), Cache: content.NewCache(1 << 20), Defaults: quota.Default, Patience: time.Minute}), w
}

type mount struct {
	*session.Holder
	*wire
	kill func()
}

func (r *rig) own(o session.OwnOptions) (*mount, error) {
	db, w := r.process()
	o.StateDir = r.stateDir
	h, err := db.Own(r.ctx, spaceName, o)
	if err != nil {
		return nil, err
	}
	// With no commit and no time, Close leaves what a killed process does: the lease and the journal.
	kill := func() {
		if h.Err() == nil {
			w.set(noCommits)
			over, cancel := context.WithCancel(r.ctx)
			cancel()
			_ = h.Close(over)
		}
	}
	r.Cleanup(kill)
	return &mount{h, w, kill}, nil
}

func (r *rig) mount() *mount {
	r.Helper()
	m, err := r.own(session.OwnOptions{})
	r.must(err)
	return m
}

func (r *rig) update(change func(*tree.Tree) error) {
	r.Helper()
	r.must(r.guest.Update(r.ctx, rootQuery, false, func(v *session.Visit) error { return change(v.Tree) }))
}

// forgetHistory collects every commit but the newest.
func (r *rig) forgetHistory() {
	r.Helper()
	commits, err := r.store.Commits(r.ctx, r.id, 0, 1<<20)
	r.must(err)
	var all []int64
	for _, c := range commits {
		all = append(all, c.Seq)
	}
	r.must(r.store.Collect(r.ctx, r.id, all))
}

// add appends to a file in the root, which it makes if need be.
func (r *rig) add(t *tree.Tree, name, text string) error {
	inode, found, err := t.Follow(r.ctx, []string{name})
	if err == nil && found == 0 {
		inode, err = t.Make(r.ctx, store.Root, name, plainFile)
	}
	if err == nil {
		_, err = t.Write(r.ctx, inode.Ino, inode.Size, []byte(text), 0)
	}
	return err
}

func (r *rig) expect(t *tree.Tree, name, want string) {
	r.Helper()
	inode, err := t.Lookup(r.ctx, store.Root, name)
	r.must(err)
	got := make([]byte, inode.Size)
	if _, err := t.Read(r.ctx, inode.Ino, 0, got); err != nil || string(got) != want {
		r.Fatalf("%s holds %.80q, %v; want %.80q", name, got, err, want)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		if time.Sleep(2 * time.Millisecond); r.ctx.Err() != nil {
			r.Fatal("never happened: ", what)
		}
	}
}
