package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsmount/fsmount/internal/tree"
)

var errClosed = errors.New("the session is closed")

// resident is what a Holder and a Follower have in common.
type resident struct {
	db   *DB
	name string
	tree *tree.Tree
	// life ends with the session, and its cause says why.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	onStale atomic.Pointer[func(tree.Stale)]
	commits commitTimes
	// wanted is signalled when a call on the tree begins to wait.
	wanted chan struct{}
	locks  *Locks
}

func (r *resident) begin(db *DB, name string) {
	r.db, r.name, r.wanted = db, name, newSignal()
	r.life, r.end = context.WithCancelCause(context.Background())
}

// beginFor begins a session on the tree of a tenant, if there is one.
func (r *resident) beginFor(t *Tenant, db *DB, name string) {
	if r.begin(db, name); t != nil {
		r.tree, r.wanted, r.locks = t.tree, t.wanted, t.locks
		r.OnStale(t.invalidate)
	}
}

// fail ends the session, and with it every call on the tree.
func (r *resident) fail(err error) {
	r.tree.Fail(err)
	r.end(err)
}

// endIf ends the session but not its tree, if busy is free and rest succeeds.
func (r *resident) endIf(busy *sync.Mutex, rest func() bool) bool {
	if !busy.TryLock() {
		return false
	}
	defer busy.Unlock()
	if r.Err() != nil || !rest() {
		return false
	}
	r.end(errClosed)
	return true
}

// Tree implements Session.
func (r *resident) Tree() *tree.Tree { return r.tree }

// Locks implements Session.
func (r *resident) Locks() *Locks { return r.locks }

// Done implements Session.
func (r *resident) Done() <-chan struct{} { return r.life.Done() }

// Err implements Session.
func (r *resident) Err() error { return context.Cause(r.life) }

// OnStale implements Session.
func (r *resident) OnStale(invalidate func(tree.Stale)) { r.onStale.Store(&invalidate) }

func (r *resident) invalidate(stale tree.Stale) {
	if invalidate := r.onStale.Load(); invalidate != nil {
		(*invalidate)(stale)
	}
}

// blockedAfter is when an invalidation is taken to be waiting for a change that is held up.
const blockedAfter = 2 * time.Millisecond

// show tells the kernel of what a paused tree has caught up with, and calls resume
// on the way, since an invalidation can wait behind a call that the pause holds up.
func (r *resident) show(stale tree.Stale, resume func()) {
	if r.locks == nil {
		r.showAround(stale, resume)
		return
	}
	// Under a shared mount the kernel caches no names, and no write locks a page. So all
	// that matters is dropped first, and only the tidying of names can be held up.
	names := tree.Stale{Entries: stale.Entries, Moved: stale.Moved}
	stale.Entries, stale.Moved = nil, nil
	r.showAround(stale, func() {})
	if resume(); len(names.Entries)+len(names.Moved) > 0 {
		go r.invalidate(names)
	}
}

func (r *resident) showAround(stale tree.Stale, resume func()) {
	dropped := make(chan struct{})
	if len(stale.Grown) > 0 {
		var content tree.Stale
		for _, g := range stale.Grown {
			content.Data = append(content.Data, g.Ino)
		}
		go func() { r.invalidate(content); close(dropped) }()
		if r.endsUnblocked(dropped) { // once changes resume, these sizes may be out of date
			r.invalidate(tree.Stale{Grown: stale.Grown})
		}
	} else {
		close(dropped)
	}
	resume()
	<-dropped
	r.tree.Unveil()
	stale.Grown = nil
	r.invalidate(stale)
}

func (r *resident) endsUnblocked(done <-chan struct{}) bool {
	for {
		select {
		case <-done:
			return true
		case <-time.After(blockedAfter):
			if r.tree.IsHoldingUp() {
				return false
			}
		}
	}
}
