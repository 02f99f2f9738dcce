package tree

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/store"
)

// sharing is what a node needs in a Shared tree.
type sharing struct {
	opens uint32
	// guessed says that it was last looked up without the lease, and unnamed that another writer has since taken a name from it.
	guessed, unnamed bool
	doubt            *doubt
	// foreign says that it is an orphan which another mount last changed, and will drop.
	foreign bool
	// paged says that the kernel may have pages of it.
	paged bool
}

// HandOver says that the lease of a paused and saved tree is going to another mount.
// trusted reports whether it is still too soon for anyone to have taken it by force.
func (t *Tree) HandOver() (trusted func() bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gate.away = true
	last := gate{trustedUntil: t.gate.trustedUntil}
	return func() bool { return last.trusts(time.Now()) }
}

// IsAway reports whether the tree is between HandOver and TakeBack.
func (t *Tree) IsAway() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gate.away
}

// NeedsLease reports whether a change is waiting for TakeBack.
func (t *Tree) NeedsLease() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reapDue { // unless they all prove to be other mounts'
		t.reapAll()
	}
	return t.gate.opened != nil || t.reapDue
}

// InTouch is Trust for a tree that is away, where it only shows in Stats.
func (t *Tree) InTouch(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gate.away {
		t.gate.trustedUntil = until
	}
}

// TakeBack resumes a tree that has caught up, and has the lease until the given time.
func (t *Tree) TakeBack(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gate.away, t.gate.paused, t.gate.trustedUntil, t.gate.lastChange = false, false, until, time.Now()
	t.wake()
}

// Activity returns when the lease was last used, and whether calls that have waited for it still need it.
func (t *Tree) Activity() (last time.Time, owed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gate.lastChange, t.gate.held.Load() > 0 || t.gate.expectsRetry()
}

// Exclusively calls decide, with the tree locked, when it has the lease and so knows the newest state.
func (t *Tree) Exclusively(ctx context.Context, decide func() error) error {
	return t.mutate(ctx, func(*Change) error { return decide() })
}

// LeaveOrphans says whether the deleted files that are not open here are other mounts', or are to be dropped.
func (t *Tree) LeaveOrphans(leave bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.orphans {
		n.foreign = leave && n.refs == 0
	}
	t.reapDue = len(t.orphans) > 0
}

// Open counts an open file. One for writing is checked against the newest state, and
// fails with ESTALE if the name that led to it was out of date.
func (t *Tree) Open(ctx context.Context, ino store.Ino, write bool) error {
	// It is counted first, so that it is kept if it departs during the wait.
	err := t.run(ctx, func() error {
		n, err := t.node(ino)
		if err == nil {
			n.opens++
		}
		return err
	})
	if err != nil || !write {
		return err
	}
	err = t.mutate(ctx, func(*Change) error {
		if seq, departed := t.departed[ino]; departed && !slices.Contains(t.kept, seq) { // it left before it was counted
			return syscall.ESTALE
		}
		return nil
	}, ino)
	if err != nil {
		t.Release(ino)
	}
	return err
}

// Release undoes an Open. It never waits.
func (t *Tree) Release(ino store.Ino) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[ino]; n != nil {
		n.opens -= min(1, n.opens)
	}
}

// NotePaged says that the kernel is about to cache some of a file.
func (t *Tree) NotePaged(ino store.Ino) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[ino]; n != nil {
		n.paged = true
	}
}

// WriteThrough is Write for bytes that bypass the kernel's pages. If it may have
// any of the file's, they are dropped before anyone is told the new size.
func (t *Tree) WriteThrough(ctx context.Context, ino store.Ino, off int64, data []byte, flags WriteFlags, dropPages func()) error {
	paged := false
	err := t.mutate(ctx, func(c *Change) error {
		_, err := t.write(c, ino, off, data, flags)
		if n := t.nodes[ino]; err == nil && n.paged {
			if n.paged = false; !paged {
				paged = true
				t.gate.drawVeil()
			}
		}
		return err
	})
	if paged {
		dropPages()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.gate.liftVeil()
	}
	return err
}
