package session

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/tree"
)

const (
	// gatherFor is how long changes gather when nobody waits for them.
	gatherFor = 50 * time.Millisecond
	// trimAfter is how long the journal is left for reuse once all of it is committed.
	trimAfter = 500 * time.Millisecond
	// lastCompaction is the time that closing gives to it, for mounts too brief to do any in the background.
	lastCompaction = 250 * time.Millisecond
)

// round is one attempt to commit, which any number of callers can wait for.
type round struct {
	done chan struct{}
	err  error
}

func newRound() *round { return &round{done: make(chan struct{})} }

func (h *Holder) noteUnsaved(urgent bool) {
	if urgent {
		signal(h.urgent)
	} else {
		signal(h.unsaved)
	}
}

// commitAll sends one batch after another. What is changed meanwhile makes the next.
func (h *Holder) commitAll() {
	gather, trim := time.NewTimer(time.Hour), time.NewTimer(time.Hour)
	gather.Stop()
	trim.Stop()
	for gathering := false; ; {
		select {
		case <-h.life.Done():
			return
		case <-h.unsaved:
			if !gathering {
				gather.Reset(gatherFor)
			}
			gathering = true
			continue
		case <-trim.C:
			h.trimJournal()
			continue
		case <-gather.C:
			gathering = false
		case <-h.urgent:
		}
		if cut := h.tree.Cut(); cut != nil {
			h.commit(cut)
			trim.Reset(trimAfter)
		}
	}
}

func (h *Holder) trimJournal() {
	if err := h.journal.Trim(h.tree.Stats().Base.Seq); err != nil {
		h.db.Log.Warn("cannot trim the journal", zap.Error(err))
	}
}

// commit returns once cut is committed or the session has ended. An error that
// is no outage is passed to those who wait, but the batch is kept, since it
// holds acknowledged changes and the cause may be put right.
func (h *Holder) commit(cut *tree.Cut) {
	cut.Holder = h.token()
	for attempt := 0; ; attempt++ {
		start := time.Now()
		err := h.db.send(h.life, h.db.forever, cut.Batch)
		if err == nil {
			h.tree.Committed(cut)
			h.commits.note(start)
			h.db.commits.note(start)
			h.endRound(cut.Changes, nil)
			if cut.Fragments {
				signal(h.fragmented)
			}
			h.tree.Trust(start.Add(trustSpan))
			return
		}
		if h.loseOn(err); h.Err() != nil {
			return
		}
		if attempt == 0 {
			h.db.Log.Error("the database refuses a commit; keeping the changes and trying again", zap.Error(err))
		}
		h.endRound(0, err)
		if sleep(h.life, time.Second) != nil {
			return
		}
	}
}

func (h *Holder) endRound(saved uint64, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.saved, h.round.err = max(h.saved, saved), err
	close(h.round.done)
	h.round = newRound()
}

func (h *Holder) savedChanges() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.saved
}

// save returns once every change so far is committed.
func (h *Holder) save(ctx context.Context) error {
	wanted := h.tree.Stats().Changes
	for first := true; ; first = false {
		h.mu.Lock()
		saved, r := h.saved, h.round
		h.mu.Unlock()
		if saved >= wanted {
			return nil
		}
		ended := ctx.Done()
		if first {
			signal(h.urgent)
		}
		select {
		case <-r.done:
			if r.err != nil {
				return r.err
			}
		case <-h.life.Done():
			return h.Err()
		case <-ended:
			return ctx.Err()
		}
	}
}

// Sync implements Session.
func (h *Holder) Sync(ctx context.Context) error {
	if h.tree.Stats().Changes > h.savedChanges() {
		return h.save(ctx)
	}
	// With nothing to commit, only the lease's last renewal shows that it is still ours.
	return h.tree.AwaitTrust(ctx)
}

// compactAll merges the small extents that many commits leave.
func (h *Holder) compactAll() {
	for {
		select {
		case <-h.life.Done():
			return
		case <-h.fragmented:
		}
		h.db.compact(h.life, h.tree)
	}
}

// compact merges the extents of t's fragmented files. A failure costs only speed.
func (db *DB) compact(ctx context.Context, t *tree.Tree) {
	for _, ino := range t.Fragmented() {
		if err := t.Compact(ctx, ino); err != nil && ctx.Err() == nil && t.Err() == nil {
			db.Log.Warn("cannot compact a file", zap.Error(err))
		}
	}
}
