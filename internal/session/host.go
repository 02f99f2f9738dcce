package session

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

const (
	// Where hints do not arrive, as behind a pooler, a guest is followed by
	// alertFor of polling, since more are likely.
	alertFor = 20 * time.Second
	// longestTurn bounds what a guest may ask for, so that the mount's callers and the request outlast it.
	longestTurn = store.RequestLife * 3 / 4
	// longestBreak bounds the time that the mount's own writers get between two turns.
	longestBreak = 20 * time.Millisecond
)

// hostAll serves others' requests whenever the lease is here.
func (h *Holder) hostAll() {
	defer h.db.Store.Listen(h.id, h.hint)()
	for h.Err() == nil {
		if h.tree.IsAway() {
			h.awaitNeed()
		} else {
			h.host()
		}
	}
}

func (h *Holder) hint() {
	if signal(h.hinted); h.member != nil {
		h.member.hint()
	}
}

// host waits for a reason to look for requests, and serves them.
func (h *Holder) host() {
	var poll, idle <-chan time.Time
	if since := time.Since(h.lastGuest); h.deaf && since < alertFor {
		poll = time.After(min(max(since/16, 2*time.Millisecond), 100*time.Millisecond))
	}
	if h.member != nil {
		idle = time.After(keepIdle / 2)
	}
	hinted := false
	select {
	case <-h.life.Done():
		return
	case <-h.hinted:
		hinted = true
	case <-h.polled:
	case <-poll:
	case <-idle:
	}
	_, requests, err := h.tend(store.Tending{})
	if hinted || len(requests) > 0 {
		h.deaf = !hinted && len(h.hinted) == 0
	}
	for err == nil && len(requests) > 0 {
		requests, err = h.serve(requests)
		h.lastGuest = time.Now()
	}
	if err == nil && h.member != nil {
		err = h.releaseIfIdle()
	}
	if err != nil && h.Err() == nil {
		h.db.Log.Warn("cannot renew the lease, or serve a request from another process", zap.Error(err))
	}
}

// sortRequests returns the requests to save, and the first of another kind.
func sortRequests(requests []store.Request) (saves []store.Token, next *store.Request) {
	for i, r := range requests {
		if r.Kind == store.Save {
			saves = append(saves, r.ID)
		} else if next == nil {
			next = &requests[i]
		}
	}
	return saves, next
}

// serve meets every request to save and the first of another kind, and returns those then left.
func (h *Holder) serve(requests []store.Request) ([]store.Request, error) {
	h.hosting.Lock()
	defer h.hosting.Unlock()
	met, next := sortRequests(requests)
	if h.Err() != nil || next != nil && sleep(h.life, time.Until(h.breakUntil)) != nil {
		return nil, h.Err()
	}
	if next != nil && next.Kind == store.Pass && (h.member == nil || next.ID == h.token()) { // it was filed as the lease changed hands
		met, next = append(met, next.ID), nil
	}
	if next != nil && h.member != nil {
		h.awaitLull(next.Kind == store.Pass)
	}
	if err := h.saveFor(next != nil); err != nil {
		return nil, err
	}
	switch {
	case next == nil:
	case next.Kind == store.Pass:
		return nil, h.pass(next.ID, met)
	case next.Kind == store.Leave:
		return nil, h.leave()
	default:
		if err := h.yield(*next, met); err != nil {
			return nil, err
		}
		met = []store.Token{next.ID}
	}
	_, requests, err := h.tend(store.Tending{Met: met})
	return requests, err
}

// saveFor saves for another process, and with pause leaves the tree paused for it to write.
func (h *Holder) saveFor(pause bool) error {
	if h.tree.Settle(h.life); pause {
		h.tree.Pause()
	}
	err := h.save(h.life)
	if err != nil {
		h.tree.Resume()
	}
	return err
}

// leave hands over the lease of a tree that is paused and saved.
func (h *Holder) leave() error {
	lost := fmt.Errorf("%w: another process asked for it, and everything was saved first", ErrLost)
	h.tree.Fail(lost)
	defer h.end(lost)
	return h.release(h.life, false)
}

// yield gives a guest its turn in a tree that is paused and saved, and resumes it.
func (h *Holder) yield(r store.Request, met []store.Token) error {
	start := time.Now()
	h.trimJournal() // once others have written, what is left in it could be taken for unsaved
	head, _, err := h.tend(store.Tending{Met: met, Grant: r.ID})
	var stale tree.Stale
	defer h.tree.Unveil()
	var waiting []store.Request
	saved, granted := h.tree.Stats().Base, time.Now()
	// Until the turn is known to be over and its commit is in the tree, nothing
	// may be acknowledged. So any error here is tried again, for as long as it takes.
	// A grant that had to be repeated can find the turn both taken and over.
	for pulsed, looked := granted, granted; err != nil || head.Lease.Turn == r.ID || head.Moment != h.tree.Stats().Base; {
		pause := pollPause(granted) - time.Since(looked)
		if err != nil {
			pause = longestPause
		}
		if sleep(h.life, pause) != nil {
			return h.Err()
		}
		looked = time.Now()
		over := err != nil || time.Since(granted) > min(r.Need, longestTurn) || time.Since(pulsed) > pulseLost
		if over || time.Since(granted) > slowCall {
			// Readers need not wait for a slow guest, if it had committed nothing by the time they asked.
			tending := store.Tending{Reclaim: over}
			if err == nil && head.Moment == saved {
				tending.Met, _ = sortRequests(waiting)
			}
			if _, waiting, err = h.tend(tending); err != nil {
				continue
			}
			if slices.Contains(waiting, pulse(r)) {
				pulsed = time.Now()
			}
		}
		var changed tree.Stale
		changed, head, err = h.tree.CatchUp(h.life)
		stale.Add(changed)
		if err == nil && head.Lease.Holder != h.token() {
			err = store.ErrFenced
		}
		h.loseOn(err)
	}
	waited, paused := false, time.Since(start)
	h.show(stale, func() { waited = h.tree.Resume() })
	h.member.shown(head.Seq)
	if waited {
		h.breakUntil = time.Now().Add(min(paused, longestBreak))
	}
	return nil
}
