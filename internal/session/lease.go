package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fsmount/fsmount/store"
)

// The lease's times. A holder acknowledges changes only for trustSpan after it
// began a renewal, and nobody displaces it before it has been silent for longer.
const (
	renewEvery = time.Second
	trustSpan  = 2200 * time.Millisecond
	// deadAfter is the silence after which a read, or a takeover, waits no more.
	deadAfter = 2400 * time.Millisecond
	// leaseLife is the silence after which anyone may claim the lease.
	leaseLife = 10 * time.Second
	// claimGrace is how long a claimant must itself have watched the silence. An
	// outage silences everyone, and the holder needs a moment to get back.
	claimGrace = 2 * time.Second
	// leaveLimit bounds a takeover's wait for a holder that lives but cannot save.
	leaveLimit = 30 * time.Second
)

func silence(head store.Head) time.Duration { return head.Now.Sub(head.Lease.Renewed) }

// IsLive reports whether head has a holder whose lease has not run out.
func IsLive(head store.Head) bool { return !head.Lease.Holder.IsZero() && silence(head) < leaseLife }

// watch measures how long a lease has been seen not to change.
type watch struct {
	beat        int64
	since, last time.Time
}

// isDead takes in a new sight of the lease, and reports whether it has been silent for the given time.
func (w *watch) isDead(head store.Head, after time.Duration) bool {
	now := time.Now()
	if head.Lease.Beat != w.beat || now.Sub(w.last) > renewEvery { // a gap may have been an outage
		w.beat, w.since = head.Lease.Beat, now
	}
	w.last = now
	return silence(head) >= after && now.Sub(w.since) >= claimGrace
}

// pollPause is the wait between looks at something that has been awaited since
// start. The first looks follow at once, since a timer takes a millisecond.
func pollPause(start time.Time) time.Duration {
	waited := time.Since(start)
	if waited < 4*time.Millisecond {
		return 0
	}
	return min(waited/16, 50*time.Millisecond)
}

// claim is one attempt to get a lease.
type claim struct {
	store.Claim
	takeover bool
	// wait is how long a live mount is waited for.
	wait time.Duration
	// dead lists holders that are known to have died.
	dead  []store.Token
	watch watch
}

func describeOwner(where string) string {
	host, _ := os.Hostname() // only for people to read
	owner := fmt.Sprintf("process %d on %s", os.Getpid(), host)
	if where != "" {
		owner += ", at " + where
	}
	return owner
}

// acquire gets the lease of which head is a recent sight.
func (db *DB) acquire(ctx context.Context, head store.Head, c claim) (store.Head, error) {
	var asked store.Token // the holder that has been asked to leave
	leave := store.Request{Kind: store.Leave}
	patience := leaseLife
	if c.takeover {
		patience = deadAfter
	}
	for start, id := time.Now(), head.ID; ; {
		var err error
		switch lease := head.Lease; {
		case lease.Holder.IsZero(), slices.Contains(c.dead, lease.Holder), c.watch.isDead(head, patience),
			c.takeover && time.Since(start) > leaveLimit:
			c.Beat = lease.Beat
			if head, err = db.Store.Acquire(ctx, id, c.Claim); !errors.Is(err, store.ErrFenced) {
				return head, err
			}
		case c.takeover && asked != lease.Holder:
			asked, leave.ID = lease.Holder, store.NewToken()
			if err := db.Store.Ask(ctx, id, leave); err != nil {
				return head, err
			}
			// A request that outlived this claim would evict the next holder.
			defer db.withdraw(ctx, id, leave.ID)
		case !c.takeover && lease.Kind != store.Brief && IsLive(head) && time.Since(start) >= c.wait:
			return head, &OwnedError{lease.Owner}
		}
		if err := sleep(ctx, max(time.Millisecond, pollPause(start))); err != nil {
			return head, err
		}
		if head, err = db.head(ctx, store.Query{ID: id}); err != nil {
			return head, err
		}
	}
}

// tidyLimit bounds the calls that only spare others a wait.
const tidyLimit = 2 * time.Second

func tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
}

func (db *DB) withdraw(ctx context.Context, id store.ID, request store.Token) {
	ctx, cancel := tidying(ctx)
	defer cancel()
	_ = db.Store.Withdraw(ctx, id, request) // it expires by itself
}

// withLease calls use while holding the lease, which it keeps renewed.
func (db *DB) withLease(ctx context.Context, head store.Head, c claim, use func(store.Head) error) error {
	c.Claim = store.Claim{Holder: store.NewToken(), Kind: store.Brief, Owner: describeOwner("")}
	head, err := db.acquire(ctx, head, c)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := tidying(ctx)
		defer cancel()
		_ = db.Store.Release(ctx, head.ID, c.Holder, head.Lease.Unclean) // it expires by itself
	}()
	defer db.renewing(head.ID, c.Holder)()
	return use(head)
}

// every calls job at intervals, until stop is called.
func every(ctx context.Context, interval time.Duration, job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, interval) == nil {
			job(ctx)
		}
	}()
	return func() { cancel(); <-done }
}

// Drop deletes a namespace. With force it first has a live holder leave.
func (db *DB) Drop(ctx context.Context, head store.Head, force bool) error {
	return db.withLease(ctx, head, claim{takeover: force}, func(head store.Head) error {
		return db.Store.Drop(ctx, head.ID, head.Lease.Holder)
	})
}
