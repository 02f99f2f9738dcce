package tree

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/store"
)

// gate decides whether a change may be made now.
type gate struct {
	failure      error
	paused       bool
	draining     bool
	resting      bool
	trustedUntil time.Time
	// opened is what held-up writers wait for, if there are any.
	opened *wait
	// veil is what calls that tell sizes wait for, between a CatchUp and Unveil.
	veil *wait
	// veils counts the reasons for it, of which a CatchUp is one if grown is set.
	veils int
	grown bool
	// away says that the tree is paused because another mount may have the lease.
	away bool
	// held counts the changes that have waited for the lease, and are not yet made.
	held atomic.Int32
	// lastChange is when one was last let in.
	lastChange time.Time
	// retries says by when the kernel will have repeated each caller's call.
	retries map[uint32]time.Time
	// midAppend has the files whose last append may be only the first part of a write.
	midAppend map[store.Ino]time.Time
}

// appendPatience is how long Pause waits for the rest of an append.
const appendPatience = 100 * time.Millisecond

func (t *Tree) admitWriter(now time.Time) error {
	g := &t.gate
	switch {
	case t.opts.ReadOnly:
		return syscall.EROFS
	case !t.opts.Leased:
		return nil
	case !t.hasRoom():
		t.unsaved(true) // a shared budget can run out long before a batch is full
	case !g.paused && !g.draining && g.trusts(now):
		return nil
	}
	return t.holdUp()
}

// trusts asks the wall clock too, since the monotonic one stops while the machine sleeps.
func (g *gate) trusts(now time.Time) bool {
	return now.Before(g.trustedUntil) && now.UnixNano() < g.trustedUntil.UnixNano()
}

// holdUp returns what a call that may not go on yet waits for.
func (t *Tree) holdUp() *wait {
	if t.gate.opened == nil {
		t.gate.opened = &wait{done: make(chan struct{})}
		t.want()
	}
	return t.gate.opened
}

func (t *Tree) want() {
	if t.opts.Wanted != nil {
		t.opts.Wanted()
	}
}

// AwaitTrust returns once the lease is known to be held, or has been handed over.
func (t *Tree) AwaitTrust(ctx context.Context) error {
	return t.run(ctx, func() error {
		if t.gate.away || t.gate.trusts(time.Now()) {
			return nil
		}
		return t.holdUp()
	})
}

// Drain makes changes wait for good, and drops the deleted files that the kernel, now gone, still held.
func (t *Tree) Drain(ctx context.Context) {
	_ = t.run(ctx, func() error { // if it fails, the next holder drops them
		t.gate.draining = true
		for _, n := range t.orphans {
			if _, departed := t.departed[n.Ino]; t.gate.paused && !departed && !n.foreign {
				return t.holdUp()
			}
			n.refs = 0
		}
		t.reapAll()
		return nil
	})
}

// wake has held-up writers try again, and reports whether there were any.
func (t *Tree) wake() bool {
	waited := t.gate.opened != nil
	if waited {
		close(t.gate.opened.done)
		t.gate.opened = nil
	}
	if t.reapDue {
		t.reapAll()
	}
	return waited
}

// Trust says that the lease is certainly held until the given time.
func (t *Tree) Trust(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.gate.trustedUntil) {
		t.gate.trustedUntil = until
	}
	t.wake()
}

// Pause makes changes wait until Resume. The kernel cuts a write at a page
// boundary, so it first lets the rest of such an append arrive.
func (t *Tree) Pause() {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		t.mu.Lock()
		for ino, at := range t.gate.midAppend {
			if time.Since(at) > appendPatience || time.Since(start) > appendPatience {
				delete(t.gate.midAppend, ino)
			}
		}
		paused := len(t.gate.midAppend) == 0
		t.gate.paused = paused
		t.mu.Unlock()
		if paused {
			return
		}
	}
}

// Resume ends a Pause, and reports whether any change was waiting.
func (t *Tree) Resume() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gate.paused = t.gate.away
	return t.wake()
}

// Fail makes every call from now on, and each that waits, return err.
func (t *Tree) Fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gate.failure == nil {
		t.gate.failure = err
	}
	t.charge()
	t.wake()
}

// Failed returns a tree with nothing in it, on which every call returns err.
func Failed(err error) *Tree { return &Tree{gate: gate{failure: err}} }

// Err returns what was given to Fail.
func (t *Tree) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gate.failure
}
