package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

// Visit is a guest's view of a namespace, at one commit.
type Visit struct {
	*tree.Tree
	Head store.Head
	// Stages lists the staged content that the changes use.
	Stages []store.Token
	// Borrows says that the changes use content of a past moment, which an erasure could take.
	Borrows bool
}

func (db *DB) visit(ctx context.Context, q store.Query, rows *store.Rows, opts tree.Options) *Visit {
	opts.Source, opts.Cache = db.Store, db.Cache
	return &Visit{Tree: tree.New(ctx, q, rows, opts), Head: rows.Head}
}

// View calls read on a namespace as it is now, with all that a live mount has
// acknowledged, or as of q.AsOf. q names the namespace and says what to load
// first. read is called again if that commit is collected under it.
func (db *DB) View(ctx context.Context, q store.Query, read func(*Visit) error) error {
	for {
		rows, err := db.loadSaved(ctx, q)
		if err != nil {
			return err
		}
		err = read(db.visit(ctx, q, rows, tree.Options{ReadOnly: true}))
		if q.AsOf != 0 || !db.wasCollected(ctx, rows.Head, err) {
			return err
		}
	}
}

// loadSaved answers q with all that a live mount has acknowledged, and nothing that it does not show yet.
func (db *DB) loadSaved(ctx context.Context, q store.Query) (*store.Rows, error) {
	rows, err := db.Store.Load(ctx, q)
	if err != nil || q.AsOf != 0 {
		return rows, err
	}
	head, err := db.Saved(ctx, rows.Head)
	if err != nil || head.Seq == rows.Head.Seq {
		return rows, err
	}
	if rows, err = db.Store.Load(ctx, q); err == nil {
		// The newest commit may be a guest's. The holder answers only once its kernel has been told of it.
		_, err = db.Saved(ctx, rows.Head)
	}
	return rows, err
}

// wasCollected reports whether err came of reading a commit that is no longer retained.
func (db *DB) wasCollected(ctx context.Context, head store.Head, err error) bool {
	if !errors.Is(err, store.ErrGone) && !errors.Is(err, content.ErrMissing) {
		return false
	}
	retained, err := db.isRetained(ctx, head.ID, head.Moment)
	return err == nil && !retained
}

// Saved returns a head that includes all that head's holder has acknowledged. If
// the holder is silent, or this login may not ask it, that is what is committed.
func (db *DB) Saved(ctx context.Context, head store.Head) (store.Head, error) {
	if head.Lease.Holder.IsZero() || head.Lease.Kind == store.Brief || silence(head) > leaseLife {
		return head, nil
	}
	request, failures := store.Request{ID: store.NewToken(), Kind: store.Save}, db.outage.failures.Load()
	if err := db.Store.Ask(ctx, head.ID, request); errors.Is(err, store.ErrDenied) {
		return head, nil
	} else if err != nil {
		return head, err
	}
	start, silent := time.Now(), false
	head, err := db.await(ctx, head, request.ID, func(now store.Head) bool {
		// A holder that an outage silenced may be back already, and is given a moment.
		silent = silence(now) > deadAfter && time.Since(start) > longestPause
		return silent
	})
	if err == nil && db.outage.failures.Load() != failures {
		head.Lease.Renewed = head.Now // the silence may be the outage's
		return db.Saved(ctx, head)    // a request that a crash has lost looks like one that was met
	}
	if silent {
		db.Log.Warn("the namespace's mount does not answer, so anything that it has not saved is left out", zap.String("owner", head.Lease.Owner))
	}
	return head, err
}

// await polls until a request is met, the lease leaves the holder that was asked, or enough says so.
func (db *DB) await(ctx context.Context, asked store.Head, request store.Token, enough func(store.Head) bool) (store.Head, error) {
	for start := time.Now(); ; {
		looked := time.Now()
		head, filed, err := db.Store.Pending(ctx, asked.ID, request)
		// A request stays filed when the lease is passed from one member to the next.
		switch left := head.Lease.Holder != asked.Lease.Holder && head.Lease.Kind != store.Shared; {
		case err != nil || left || enough(head):
			return head, err
		case !filed && time.Since(start) < store.RequestLife-renewEvery:
			return head, nil
		case !filed:
			return head, fmt.Errorf("%w, which does not answer", &OwnedError{Owner: head.Lease.Owner})
		}
		if err := sleep(ctx, pollPause(start)-time.Since(looked)); err != nil {
			return head, err
		}
	}
}

// awaitMembers returns once every member that answers has shown a commit to its users.
func (db *DB) awaitMembers(ctx context.Context, id store.ID, seq int64) {
	for start, ring := time.Now(), true; ; ring = false {
		head, members, err := db.Store.Attend(ctx, id, store.Attendance{Ring: ring})
		behind := slices.ContainsFunc(members, func(m store.Member) bool { return m.Seen < seq && head.Now.Sub(m.Renewed) < deadAfter })
		if err != nil || !behind || time.Since(start) > leaseLife || sleep(ctx, pollPause(start)) != nil {
			return // the change is made whatever happens now
		}
	}
}
