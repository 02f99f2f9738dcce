package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fsmount/fsmount/store"
)

// A member that is asked for the lease keeps it for up to a quantum, unless its
// writers pause for a lull. Calls that waited for the lease are let finish, within longestOwed.
const (
	quantum     = 40 * time.Millisecond
	lull        = 2 * time.Millisecond
	longestOwed = 2 * time.Second
	// keepIdle is how long an unused lease is kept. Without it, a member that dies holds nobody up.
	keepIdle = time.Second
)

// awaitLull returns when the lease may go to a member, or with passing unset, a turn to a guest.
func (h *Holder) awaitLull(passing bool) {
	for began, asked := h.lease.Load().began, time.Now(); time.Since(asked) < longestOwed; {
		last, owed := h.tree.Activity()
		if !owed && (!passing || time.Since(last) > lull || time.Since(began) > quantum) || sleep(h.life, lull/4) != nil {
			return
		}
	}
}

// handOver gives up the lease of a tree that is paused and saved. give reports whether it has gone.
func (h *Holder) handOver(give func() (bool, error)) error {
	h.trimJournal() // once others have written, what is left in it could be taken for unsaved
	trusted, gone := h.tree.HandOver(), false
	// Whoever is next must know of every lock that was taken here.
	err := h.member.report(h.life)
	if err == nil && h.locks.inUse() && !trusted() { // it may have been displaced by one who did not
		_, _, err = h.tend(store.Tending{})
	}
	if err == nil {
		gone, err = give()
	}
	if gone {
		h.lease.Store(&tenure{token: h.token().Successor()})
	} else {
		h.regain(time.Time{}) // which finds out whether it is still here
	}
	return err
}

// pass makes the member that filed a request the holder, unless it has withdrawn.
func (h *Holder) pass(heir store.Token, met []store.Token) error {
	return h.handOver(func() (bool, error) {
		// Its own request can have been filed twice, and would later get the lease for a token that is spent.
		head, _, err := h.db.forever.Tend(h.life, h.id, store.Tending{Holder: h.token(), Met: append(met, h.token()), Pass: heir})
		if errors.Is(err, store.ErrFenced) { // a reply was lost, or with everything saved it has been displaced
			return true, nil
		}
		return err == nil && head.Lease.Holder != h.token(), err
	})
}

func (h *Holder) releaseIfIdle() error {
	if last, owed := h.tree.Activity(); owed || time.Since(last) < keepIdle || h.tree.IsAway() {
		return nil
	}
	h.hosting.Lock()
	defer h.hosting.Unlock()
	if err := h.Err(); err != nil {
		return err
	}
	if err := h.saveFor(true); err != nil {
		return err
	}
	return h.handOver(func() (bool, error) {
		err := h.db.forever.Release(h.life, h.id, h.token(), false)
		return err == nil, err
	})
}

// awaitNeed follows the others for a moment, and gets the lease if anything here is waiting for it.
func (h *Holder) awaitNeed() {
	if !h.needsLease() {
		select {
		case <-h.life.Done():
		case <-h.wanted:
		case <-h.hinted:
		case <-time.After(followEvery):
		}
	}
	h.hosting.Lock()
	defer h.hosting.Unlock()
	switch {
	case h.Err() != nil:
	case h.needsLease():
		h.regain(time.Now())
	default:
		h.complain(h.follow(h.life))
	}
}

func (h *Holder) needsLease() bool { return h.tree.NeedsLease() || h.member.needsLease.Load() }

// follow catches up with what others have committed, and tells the kernel.
func (h *Holder) follow(ctx context.Context) error {
	base := h.tree.Stats().Base
	stale, head, err := h.tree.CatchUp(ctx)
	if err == nil && stale.Reloaded {
		err = h.checkLineage(ctx, base)
	}
	if h.loseOn(err); err != nil {
		h.tree.Unveil()
		return err
	}
	h.show(stale, func() {})
	h.member.shown(head.Seq)
	h.pins.keepDeparted(&h.resident)
	if h.member.sight = head; head.Lease.Members == 0 {
		signal(h.member.nudged) // it has been expelled
	}
	return nil
}

// checkLineage returns ErrMoved if a commit was lost rather than collected. Inode
// numbers would then be given out again, and open files would become other files.
func (h *Holder) checkLineage(ctx context.Context, base store.Moment) error {
	from, err := h.db.forever.Commits(ctx, h.id, base.Seq, 1)
	if err != nil { // the tree has moved on, so there is no asking again
		h.fail(fmt.Errorf("%w: %w", ErrLost, err))
	} else if len(from) == 0 || from[0].Seq == base.Seq && from[0].Moment != base {
		return store.ErrMoved
	}
	return err
}

// regain gets the lease, and resumes the tree. It fails only if the session ends.
// A lease that it finds here was renewed no earlier than asked.
func (h *Holder) regain(asked time.Time) {
	for h.complain(h.tryRegain(asked)) {
		asked = time.Time{} // it may have come during the attempt that failed
	}
}

func (h *Holder) tryRegain(asked time.Time) error {
	c := h.claim("")
	c.meanwhile = func(now store.Head) {
		if now.Moment != h.tree.Stats().Base {
			_ = h.follow(h.life) // the follow that counts is the one below
		}
	}
	head, err := h.guess()
	if err == nil {
		head, err = h.db.acquire(h.life, head, c)
	}
	if err != nil {
		return err
	}
	h.lease.Store(&tenure{c.Holder, time.Now()})
	var both errgroup.Group
	both.Go(func() error { return h.member.join(h.life, nil) })
	if head.Moment != h.tree.Stats().Base || head.Erased != 0 {
		err = h.follow(h.life)
	}
	if err = errors.Join(err, both.Wait()); err != nil {
		return err
	}
	h.lease.Store(&tenure{c.Holder, time.Now()})
	h.tree.TakeBack(asked.Add(trustSpan))
	signal(h.polled)
	return nil
}

// guess spares a claim its first look at the lease. A wrong one costs a request in vain.
func (h *Holder) guess() (store.Head, error) {
	sight := h.member.sight
	switch h.member.sight = (store.Head{}); {
	case !h.lease.Load().began.IsZero():
		return h.db.head(h.life, store.Query{ID: h.id})
	case sight.ID == h.id && sight.Lease.Holder.IsZero():
		return sight, nil
	}
	return store.Head{ID: h.id, Lease: store.Lease{Holder: store.NewToken(), Kind: store.Shared}}, nil
}

// complain deals with a member's failure, and reports whether it is worth another try, after a pause.
func (h *Holder) complain(err error) bool {
	if h.loseOn(err); errors.Is(err, ErrOwned) {
		h.fail(fmt.Errorf("%w: it is now %w", ErrLost, err))
	}
	if err == nil || h.Err() != nil {
		return false
	}
	h.db.Log.Warn("cannot keep in step with the other mounts; trying again", zap.Error(err))
	return sleep(h.life, time.Second) == nil
}
