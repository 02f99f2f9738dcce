package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fsmount/fsmount/store"
)

// renewee has a lease to keep.
type renewee interface {
	// holding has no Holder while the lease is elsewhere.
	holding() store.Holding
	// renewed is told of a renewal that began at start. It must not wait.
	renewed(outcome store.Renewal, start time.Time)
}

// renewals keeps all of a process's leases with one query, which also polls for guests in case hints are being lost.
type renewals struct {
	store store.Store

	mu   sync.Mutex // guards the rest
	kept map[renewee]bool
	stop context.CancelFunc
}

func (r *renewals) add(one renewee) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.kept) == 0 {
		var ctx context.Context
		ctx, r.stop = context.WithCancel(context.Background())
		r.kept = map[renewee]bool{}
		go r.run(ctx)
	}
	r.kept[one] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.kept, one); len(r.kept) == 0 {
			r.stop()
		}
	}
}

func (r *renewals) run(ctx context.Context) {
	for start := time.Now(); sleep(ctx, renewEvery-time.Since(start)) == nil; {
		r.mu.Lock()
		all := slices.Collect(maps.Keys(r.kept))
		r.mu.Unlock()
		start = time.Now()
		var held []store.Holding
		all = slices.DeleteFunc(all, func(one renewee) bool {
			h := one.holding()
			if !h.Holder.IsZero() {
				held = append(held, h)
			}
			return h.Holder.IsZero()
		})
		if len(all) == 0 {
			continue
		}
		outcomes, err := r.store.Renew(ctx, held)
		if err != nil { // each then tries for itself, and reports why it cannot
			outcomes = make([]store.Renewal, len(all))
		}
		for i, one := range all {
			one.renewed(outcomes[i], start)
		}
	}
}

// briefLease is a lease with no tree, whose loss shows in its next commit.
type briefLease store.Holding

func (b briefLease) holding() store.Holding         { return store.Holding(b) }
func (briefLease) renewed(store.Renewal, time.Time) {}

// renewing keeps a lease renewed until stop is called.
func (db *DB) renewing(id store.ID, holder store.Token) (stop func()) {
	return db.renewals.add(briefLease{ID: id, Holder: holder})
}
