package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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

// Owner describes whoever has a namespace, unless they have been silent for longer than a lease lasts.
func Owner(head store.Head) string {
	switch lease := head.Lease; {
	case lease.Members == 1 && head.Now.Sub(lease.Attended) < leaseLife:
		return "1 shared mount"
	case lease.Members > 1 && head.Now.Sub(lease.Attended) < leaseLife:
		return fmt.Sprintf("%d shared mounts", lease.Members)
	case !lease.Holder.IsZero() && silence(head) < leaseLife:
		return lease.Owner
	}
	return ""
}

// watch measures how long a lease, or a member, has been seen not to change.
type watch struct {
	beat        int64
	since, last time.Time
}

// isStill takes in a new sight of a beat, and reports whether it has been watched for long enough to be given up.
func (w *watch) isStill(beat int64) bool {
	now := time.Now()
	if beat != w.beat || now.Sub(w.last) > renewEvery { // a gap may have been an outage
		w.beat, w.since = beat, now
	}
	w.last = now
	return now.Sub(w.since) >= claimGrace
}

// isDead takes in a new sight of the lease, and reports whether it has been silent for the given time.
func (w *watch) isDead(head store.Head, after time.Duration) bool {
	return w.isStill(head.Lease.Beat) && silence(head) >= after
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
	// dead lists the stems of holders and members that are known to have died.
	dead []store.Token
	// meanwhile, if set, is shown each sight of the head during the wait.
	meanwhile func(store.Head)

	watch, membersWatch watch
}

func describeOwner(where string) string {
	host, _ := os.Hostname() // only for people to read
	owner := fmt.Sprintf("process %d on %s", os.Getpid(), host)
	if where != "" {
		owner += ", at " + where
	}
	return owner
}

// acquire gets the lease of which head is a recent sight. A shared claim that
// fails may be left in the queue, or be passed the lease all the same.
func (db *DB) acquire(ctx context.Context, head store.Head, c claim) (store.Head, error) {
	var asked store.Token // the holder that has been asked to leave
	leave := store.Request{Kind: store.Leave}
	for start, id, queued := time.Now(), head.ID, false; head.Lease.Holder != c.Holder; {
		lease, impatient := head.Lease, time.Since(start) >= c.wait
		peer := c.Kind == store.Shared && lease.Kind == store.Shared
		evicts, patience := c.takeover && !peer, leaseLife
		if evicts {
			patience = deadAfter
		}
		dead := lease.Holder.IsZero() || slices.Contains(c.dead, lease.Holder.Stem()) || c.watch.isDead(head, patience)
		switch shared, err := db.isShared(ctx, head, &c, impatient); {
		case err != nil:
			return head, err
		case shared:
		case dead, evicts && time.Since(start) > leaveLimit:
			c.Beat = lease.Beat
			if head, err = db.Store.Acquire(ctx, id, c.Claim); !errors.Is(err, store.ErrFenced) {
				return head, err
			}
		case peer && !queued:
			if err := db.Store.Ask(ctx, id, store.Request{ID: c.Holder, Kind: store.Pass}); err != nil {
				return head, err
			}
		case evicts && asked != lease.Holder:
			asked, leave.ID = lease.Holder, store.NewToken()
			if err := db.Store.Ask(ctx, id, leave); err != nil {
				return head, err
			}
			// A request that outlived this claim would evict the next holder.
			defer db.withdraw(ctx, id, leave.ID)
		case !evicts && !peer && lease.Kind != store.Brief && silence(head) < leaseLife && impatient:
			return head, &OwnedError{Owner: lease.Owner, Shared: lease.Kind == store.Shared}
		}
		err := sleep(ctx, max(time.Millisecond, pollPause(start)))
		if err == nil {
			head, queued, err = db.Store.Pending(ctx, id, c.Holder)
		}
		if err != nil {
			return head, err
		}
		if c.meanwhile != nil && head.Lease.Holder != c.Holder {
			c.meanwhile(head)
		}
	}
	return head, nil
}

// isShared reports whether a claim to be alone must wait for members. An impatient one is refused if any is alive.
func (db *DB) isShared(ctx context.Context, head store.Head, c *claim, impatient bool) (bool, error) {
	if !c.Alone || c.takeover || head.Lease.Members == 0 {
		return false, nil
	}
	head, members, err := db.Store.Attend(ctx, head.ID, store.Attendance{})
	members = slices.DeleteFunc(members, func(m store.Member) bool { return slices.Contains(c.dead, m.ID.Stem()) })
	var beats int64
	var live []string
	for _, m := range members {
		if beats += m.Beat; head.Now.Sub(m.Renewed) < leaseLife {
			live = append(live, m.Owner)
		}
	}
	if len(live) > 0 && impatient {
		return true, &OwnedError{Owner: "shared mounts (" + strings.Join(live[:min(len(live), 5)], "; ") + ")", Shared: true}
	}
	return len(members) > 0 && (!c.membersWatch.isStill(beats) || len(live) > 0), err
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
	c.Holder, c.Kind, c.Owner = store.NewToken(), store.Brief, describeOwner("")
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
	return db.withLease(ctx, head, claim{Claim: store.Claim{Alone: true}, takeover: force}, func(head store.Head) error {
		return db.Store.Drop(ctx, head.ID, head.Lease.Holder)
	})
}
