package session

import (
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

const (
	// grace is how long every moment is kept after the next has replaced it, for
	// readers that hold no pin and writers that must look up a lost reply.
	grace = 30 * time.Second
	// collectEvery is how often a mount that is writing collects, and idleCollectEvery one that is not.
	collectEvery     = 15 * time.Second
	idleCollectEvery = 5 * time.Minute
	// A guest collects after every guestCommits, and whenever it is likely to have made much garbage.
	guestCommits = 512
	// rowCost is what a dead row or a commit counts towards history's size.
	rowCost = 200
	// commitsPerPage bounds the commits that are looked at, and given up, at once.
	commitsPerPage = 5000
)

// spacings are the ever coarser steps by which history that is too large is thinned.
var spacings = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour}

// collection gives up the moments of one namespace that its history setting and its size do not allow.
type collection struct {
	store store.Store
	head  store.Head
	// spared is the time from which replaced moments are kept in any case.
	spared time.Time
}

// Collect collects now, sparing only what is pinned or the history setting keeps.
func (db *DB) Collect(ctx context.Context, id store.ID) error { return db.collect(ctx, id, 0, true) }

// collect applies the history setting, and with measure also the bound on history's size.
func (db *DB) collect(ctx context.Context, id store.ID, grace time.Duration, measure bool) error {
	head, err := db.head(ctx, store.Query{ID: id})
	if err != nil {
		return err
	}
	c := collection{db.Store, head, head.Now.Add(-grace)}
	if err := c.expire(ctx, head.Now.Add(-head.History)); err != nil || !measure {
		return err
	}
	// Thinning comes first, so that one burst of writes cannot erase the state from before it.
	for step, span := 0, head.History; ; step++ {
		f, err := c.store.Footprint(ctx, id)
		if err != nil || f.HistoryBytes+rowCost*(f.DeadRows+f.Commits) <= max(head.Limits.MaxBytes, smallHistory) || span == 0 {
			return err
		}
		if step < len(spacings) {
			err = c.thin(ctx, spacings[step])
		} else {
			if span /= 2; span < time.Second {
				span = 0
			}
			err = c.expire(ctx, head.Now.Add(-span))
		}
		if err != nil {
			return err
		}
	}
}

// smallHistory is never too large, whatever the quota.
const smallHistory = 64 << 10

// pages calls choose with each page of commits that were replaced by the given
// time, each with its successor after it, and gives up those that it returns.
func (c *collection) pages(ctx context.Context, until time.Time, choose func([]store.Commit) []int64) error {
	if until.After(c.spared) {
		until = c.spared
	}
	// The first look is small, since mostly there is nothing to do.
	for from, limit := int64(0), 2; ; limit = commitsPerPage {
		page, err := c.store.Commits(ctx, c.head.ID, from, limit)
		if err != nil {
			return err
		}
		for len(page) > 0 && page[len(page)-1].At.After(until) {
			page = page[:len(page)-1]
		}
		if len(page) == limit && limit < commitsPerPage {
			continue
		}
		if err := c.store.Collect(ctx, c.head.ID, choose(page)); err != nil || len(page) < limit {
			return err
		}
		from = page[len(page)-1].Seq
	}
}

// expire gives up the moments that had been replaced by the given time.
func (c *collection) expire(ctx context.Context, until time.Time) error {
	return c.pages(ctx, until, func(page []store.Commit) (forget []int64) {
		for i := 1; i < len(page); i++ {
			forget = append(forget, page[i-1].Seq)
		}
		return forget
	})
}

// thin keeps, of each span of time, the moment that lasted longest.
func (c *collection) thin(ctx context.Context, spacing time.Duration) error {
	return c.pages(ctx, c.spared, func(page []store.Commit) (forget []int64) {
		lasted := func(i int) time.Duration { return page[i+1].At.Sub(page[i].At) }
		for best, i := 0, 1; i < len(page)-1; i++ {
			switch {
			case !page[i].At.Truncate(spacing).Equal(page[best].At.Truncate(spacing)):
				best = i
			case lasted(i) > lasted(best):
				forget, best = append(forget, page[best].Seq), i
			default:
				forget = append(forget, page[i].Seq)
			}
		}
		return forget
	})
}

// collectAll collects for as long as the holder lives, and keeps the state that it started from.
func (h *Holder) collectAll(stateDir string) {
	if err := h.db.DiscardDropped(h.life, stateDir); err != nil && h.Err() == nil {
		h.db.Log.Warn("cannot tidy the state folder", zap.Error(err))
	}
	start := h.tree.Stats()
	first := h.db.readerPin(h.id)
	defer first.drop(h.life)
	// measured is the weight written when history's size was last found to be settled.
	measured, written, lastRun := int64(0), int64(0), time.Time{}
	for recent := []int64{0, 0, 0}; sleep(h.life, collectEvery) == nil; {
		now := h.tree.Stats()
		recent, written = append(recent[1:], written), now.Written
		settled := recent[0] // written so long ago that its grace is over
		if settled == written && measured == settled && time.Since(lastRun) < idleCollectEvery {
			continue
		}
		if now.History > 0 {
			_ = first.keep(h.life, start.Base.Seq) // a `gc` may have taken it already
		} else {
			first.drop(h.life)
		}
		// Measuring is costly, so it waits until a good share of the bound may have been added.
		measure := lastRun.IsZero() || settled-measured > now.Limits.MaxBytes/8 || settled == written && settled != measured
		if lastRun = time.Now(); measure {
			measured = settled
		}
		if err := h.db.collect(h.life, h.id, grace, measure); err != nil && h.Err() == nil {
			h.db.Log.Warn("cannot collect old history", zap.Error(err))
		}
	}
}

// collectSometimes does the collecting for namespaces that are never mounted.
// Calls share no memory, so chance stands in for a count of the bytes written.
func (db *DB) collectSometimes(ctx context.Context, cut *tree.Cut) {
	measure := rand.Int64N(max(cut.Ledger.Limits.MaxBytes/4, 1<<20)) < cut.Weight
	if measure || cut.Base.Seq%guestCommits == 0 {
		if err := db.collect(ctx, cut.Namespace, grace, measure); err != nil {
			db.Log.Warn("cannot collect old history", zap.Error(err))
		}
	}
}
