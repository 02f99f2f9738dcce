package tree

import (
	"context"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/store"
)

// A Shared tree answers lookups without the lease, so the path by which a call reached
// an inode may be out of date. ESTALE has the kernel walk it again, which it does only once.
const (
	// The lease is kept for that: for up to slowRetry, since a busy host may not run the caller, but
	// only for quickRetry once it may have finished.
	slowRetry  = 500 * time.Millisecond
	quickRetry = 25 * time.Millisecond
	// doubtFor is how long calls may go on arriving by a path that has been found out of date.
	doubtFor = time.Second
	// deepestDoubt bounds the directories above an inode that are checked.
	deepestDoubt = 256
)

// Caller is the key of a context's value that tells the calling thread from others, as a uint32.
type Caller struct{}

// callerOf is zero for all threads that cannot be told apart.
func callerOf(ctx context.Context) uint32 {
	caller, _ := ctx.Value(Caller{}).(uint32)
	return caller
}

// doubt lists the callers that have been sent back from an inode. Each is let through the next time,
// since a walk from a working directory or an open file comes to the same place with no new lookup.
type doubt struct {
	since   time.Time
	callers []uint32
}

// checkPaths returns ESTALE if another writer has moved or removed one of the inodes, or a directory
// above it, since it was looked up. A call that waited for the lease is not one that was sent back.
func (t *Tree) checkPaths(ctx context.Context, inos []store.Ino, waited bool) (err error) {
	for _, ino := range inos {
		for n, depth := t.nodes[ino], 0; n != nil && depth < deepestDoubt; n, depth = t.nodes[n.parent], depth+1 {
			if n.guessed && n.unnamed && n.sendsBack(ctx, waited) {
				err = syscall.ESTALE
			}
		}
	}
	return err
}

// lookedUp keeps a directory in doubt, since calls that came by its old name may be waiting.
func (n *node) lookedUp(guessed bool) {
	n.guessed, n.unnamed = guessed, n.unnamed && n.IsDir() && n.isInDoubt()
}

// isInDoubt reports whether less than doubtFor has passed since it was first asked.
func (n *node) isInDoubt() bool {
	if n.doubt == nil {
		n.doubt = &doubt{since: time.Now()}
	}
	return time.Since(n.doubt.since) < doubtFor
}

func (n *node) sendsBack(ctx context.Context, waited bool) bool {
	if !n.isInDoubt() {
		n.unnamed, n.doubt = false, nil
		return false
	}
	caller := callerOf(ctx)
	if slices.Contains(n.doubt.callers, caller) {
		return waited
	}
	n.doubt.callers = append(n.doubt.callers, caller)
	return true
}

// ExpectRetry keeps the lease here while the kernel repeats a call.
func (t *Tree) ExpectRetry(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gate.retries == nil {
		t.gate.retries = map[uint32]time.Time{}
	}
	t.gate.retries[callerOf(ctx)] = time.Now().Add(slowRetry)
}

// noteRetry stops waiting long for a caller that has come back with a change, or found its name missing.
func (g *gate) noteRetry(ctx context.Context) {
	if len(g.retries) > 0 {
		caller := callerOf(ctx)
		if soon := time.Now().Add(quickRetry); g.retries[caller].After(soon) {
			g.retries[caller] = soon
		}
	}
}

func (g *gate) expectsRetry() bool {
	maps.DeleteFunc(g.retries, func(_ uint32, by time.Time) bool { return time.Now().After(by) })
	return len(g.retries) > 0
}

// named returns an inode that is about to be changed through a name, or through an open file.
func (t *Tree) named(ino store.Ino) (*node, error) {
	n, err := t.node(ino)
	if err == nil && n.guessed && n.unnamed && n.opens == 0 && n.IsRegular() {
		return nil, syscall.ESTALE
	}
	return n, err
}
