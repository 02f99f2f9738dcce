package session_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/journal"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

func TestHolderCatchesUpWithATurnThatItNeverSawOpen(t *testing.T) {
	r := newRig(t)
	m := r.mount()
	var once sync.Once
	m.set(func(ctx context.Context, request any, call func() error) error {
		err := call()
		if tending, _ := request.(store.Tending); !tending.Grant.IsZero() {
			once.Do(func() { // the reply is lost, and the request is gone by the next attempt
				r.eventually("the guest commits", func() bool {
					head, _ := r.guest.Head(r.ctx, spaceName)
					return head.Seq > 1
				})
				err = errors.Join(store.ErrUnavailable, r.store.Withdraw(r.ctx, r.id, tending.Grant))
			})
		}
		return err
	})
	r.update(func(t *tree.Tree) error { return r.add(t, "guest", "one") })
	r.must(r.add(m.Tree(), "holder", "two"))
	r.must(m.Sync(r.ctx))
	r.expect(m.Tree(), "guest", "one")
}

func TestSlowGuestIsRefusedAndAppliedOnce(t *testing.T) {
	r := newRig(t)
	m := r.mount()
	calls := 0
	r.update(func(t *tree.Tree) error {
		if calls++; calls == 1 {
			r.must(r.add(m.Tree(), "log", "holder ")) // waits until the turn is taken back
		}
		return r.add(t, "log", "guest")
	})
	r.expect(m.Tree(), "log", "holder guest")
}

func TestLoadOutlastsTheCollectionOfItsCommit(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("x", store.SmallFile+1) // so that its extents are loaded only when read
	r.update(func(t *tree.Tree) error { return r.add(t, "large", large) })
	m := r.mount()
	_, err := m.Tree().Lookup(r.ctx, store.Root, "large")
	r.must(errors.Join(err, r.add(m.Tree(), "small", "x"), m.Sync(r.ctx))) // the commit that it started from is pinned
	committed, refused := make(chan struct{}), make(chan struct{})
	commit, refuse := sync.OnceFunc(func() { close(committed) }), sync.OnceFunc(func() { close(refused) })
	defer refuse()
	m.set(func(_ context.Context, request any, call func() error) error {
		err := call()
		if _, isCommit := request.(*store.Batch); isCommit {
			commit()
			<-refused
			time.Sleep(20 * time.Millisecond) // the reply is slow
		} else if errors.Is(err, store.ErrGone) {
			refuse()
		}
		return err
	})
	r.must(r.add(m.Tree(), "small", "x"))
	<-committed
	r.forgetHistory()
	r.expect(m.Tree(), "large", large)
	select {
	case <-refused:
	default:
		t.Error("no load met a collected commit")
	}
}

func TestJournalsSurviveACrashDuringTheirReplay(t *testing.T) {
	r := newRig(t)
	m := r.mount()
	sent := make(chan struct{})
	send := sync.OnceFunc(func() { close(sent) })
	m.set(func(ctx context.Context, request any, call func() error) error {
		if _, isCommit := request.(*store.Batch); isCommit {
			send()
		}
		return noCommits(ctx, request, call)
	})
	r.must(r.add(m.Tree(), "log", "first "))
	<-sent
	r.must(r.add(m.Tree(), "log", "second"))
	m.kill()

	for range 2 { // each start gets one batch in, and never hears so
		db, w := r.process()
		w.set(func(_ context.Context, request any, call func() error) error {
			err := call()
			if _, isCommit := request.(*store.Batch); isCommit {
				return errors.New("crash")
			}
			return err
		})
		if _, err := db.Own(r.ctx, spaceName, session.OwnOptions{StateDir: r.stateDir}); err == nil {
			t.Fatal("the replay was not interrupted")
		}
	}
	m = r.mount()
	r.expect(m.Tree(), "log", "first second")
	r.must(m.Close(r.ctx))
	if left, err := journal.IDs(r.stateDir, r.id); err != nil || len(left) > 0 {
		t.Errorf("journals left: %v, %v", left, err)
	}
}

func TestWaitingMountReplaysAHolderThatDiesMeanwhile(t *testing.T) {
	r := newRig(t)
	first := r.mount()
	first.set(noCommits)
	r.must(r.add(first.Tree(), "file", "acknowledged"))
	var killer sync.WaitGroup
	killer.Go(func() {
		r.eventually("the second has looked at the first's journal", func() bool {
			ids, _ := journal.IDs(r.stateDir, r.id)
			return len(ids) == 2
		})
		first.kill()
	})
	second, err := r.own(session.OwnOptions{Takeover: true})
	killer.Wait()
	r.must(err)
	r.expect(second.Tree(), "file", "acknowledged")
}

func TestEmptyJournalDescriptionDoesNotBlockMounting(t *testing.T) {
	r := newRig(t)
	j, err := journal.Create(r.stateDir, journal.About{Namespace: r.id, Holder: store.NewToken()})
	r.must(err)
	r.must(j.Close())
	r.must(os.Truncate(filepath.Join(j.Dir, "about.json"), 0)) // as a power cut leaves a new file
	r.mount()
}

func TestLogOfBriefWritersIsCompacted(t *testing.T) {
	for name, add := range map[string]func(*rig, string){
		"guests": func(r *rig, line string) { r.update(func(t *tree.Tree) error { return r.add(t, "log", line) }) },
		"mounts": func(r *rig, line string) {
			m := r.mount()
			r.must(r.add(m.Tree(), "log", line))
			r.must(m.Close(r.ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			const lines = 100
			for range lines {
				add(r, "line\n")
			}
			r.expect(r.mount().Tree(), "log", strings.Repeat("line\n", lines))
			rows, err := r.store.Load(r.ctx, store.Query{ID: r.id, All: true})
			if r.must(err); len(rows.Extents) > lines/2 {
				t.Errorf("%d appends left %d extents", lines, len(rows.Extents))
			}
		})
	}
}

// A kernel that renamed by such a name would keep the old inode under the new one.
func TestNameReplacedByAGuestMustBeLookedUpAgain(t *testing.T) {
	r := newRig(t)
	m := r.mount()
	r.must(r.add(m.Tree(), "a", "old"))
	r.update(func(t *tree.Tree) error {
		return errors.Join(t.Remove(r.ctx, store.Root, "a", false), r.add(t, "a", "new"))
	})
	rename := func() error { return m.Tree().Rename(r.ctx, store.Root, "a", store.Root, "b", tree.Overwrite) }
	if err := rename(); !errors.Is(err, syscall.ESTALE) {
		t.Fatalf("rename by a stale name: %v", err)
	}
	_, err := m.Tree().Lookup(r.ctx, store.Root, "a")
	r.must(errors.Join(err, rename()))
	r.expect(m.Tree(), "b", "new")
}

func TestOneCallersDeadlineDoesNotFailAnothersRead(t *testing.T) {
	r := newRig(t)
	r.update(func(t *tree.Tree) error { return r.add(t, "file", "text") })
	db, w := r.process()
	var fetched atomic.Bool
	w.set(func(ctx context.Context, request any, call func() error) error {
		if _, isFetch := request.([]store.BlockRange); isFetch && !fetched.Swap(true) {
			<-ctx.Done()
		}
		return call()
	})
	read := func(ctx context.Context) error {
		return db.View(ctx, rootQuery, func(v *session.Visit) error {
			_, err := v.Read(ctx, store.Root+1, 0, make([]byte, 4))
			return err
		})
	}
	hurried, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	go func() { _ = read(hurried) }()
	r.eventually("the first read asks", func() bool { return fetched.Load() || hurried.Err() != nil })
	r.must(read(r.ctx))
}
