package session

import (
	"context"
	"errors"
	"time"

	"github.com/fsmount/fsmount/internal/journal"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// OwnOptions say how to get a namespace's lease.
type OwnOptions struct {
	// StateDir keeps the journals.
	StateDir string
	// Where completes the description of the owner that others are shown.
	Where string
	// Takeover asks a live owner to leave, and Wait waits for it to.
	Takeover bool
	Wait     time.Duration
	// Shared lets other shared mounts write too.
	Shared bool
	// Limits that are not zero replace the stored ones.
	Limits quota.Limits
}

// Own takes a namespace's lease, creating the namespace if it is new. What a
// killed holder left in the state folder is committed first.
func (db *DB) Own(ctx context.Context, name string, o OwnOptions) (*Holder, error) {
	if err := db.Defaults.With(o.Limits).Validate(); err != nil {
		return nil, err
	}
	head, err := db.Ensure(ctx, name, o.Limits)
	if err != nil {
		return nil, err
	}
	return db.own(ctx, head, o, nil)
}

// own takes the lease of which head is a recent sight: for a tenant's resting tree, or with nil for a new one.
func (db *DB) own(ctx context.Context, head store.Head, o OwnOptions, t *Tenant) (_ *Holder, err error) {
	h := &Holder{id: head.ID, round: newRound(),
		unsaved: newSignal(), urgent: newSignal(), hinted: newSignal(), polled: newSignal(), fragmented: newSignal()}
	h.lease.Store(&tenure{token: store.NewToken()})
	// The journal comes before the lease, so that a restart can always tell that this holder is dead.
	h.journal, err = journal.Create(o.StateDir, journal.About{Database: db.Store.String(), Name: head.Name, Namespace: h.id, Holder: h.token()})
	if err != nil {
		return nil, err
	}
	h.beginFor(t, db, head.Name)
	if o.Shared {
		h.share(o.Where)
	}
	asked := time.Now()
	if err = h.take(ctx, head, o); err == nil && t != nil {
		err = t.catchUp(ctx)
	} else if err == nil {
		err = h.load(ctx)
	}
	if err != nil {
		h.end(err)
		if h.member != nil {
			_ = h.member.quit(ctx) // the others expel it otherwise
		} else if !errors.Is(err, ErrOwned) {
			_ = h.release(ctx, true)
		}
		return nil, errors.Join(err, h.journal.Remove())
	}
	h.start(asked, o.StateDir)
	return h, nil
}

// take gets the lease, and commits what dead holders have left and the limits that were asked for.
func (h *Holder) take(ctx context.Context, head store.Head, o OwnOptions) error {
	var left leftJournals
	defer func() { left.close() }()
	if err := left.open(&h.db.journals, o.StateDir, h.journal.About); err != nil {
		return err
	}
	c := h.claim(o.Where)
	c.takeover, c.wait, c.dead = o.Takeover, o.Wait, left.holders()
	head, err := h.db.acquire(ctx, head, c)
	if err == nil && head.Lease.Unclean { // the holder may have died during the wait
		err = left.open(&h.db.journals, o.StateDir, h.journal.About)
	}
	if err == nil && h.member != nil {
		err = h.member.join(ctx, left.holders())
	}
	if err != nil || len(left) == 0 && head.Limits.With(o.Limits) == head.Limits {
		return err
	}
	defer h.db.renewing(h.id, h.token())()
	if err := h.db.replayAll(ctx, h.id, h.token(), left); err != nil {
		return err
	}
	return h.db.amend(ctx, store.Query{ID: h.id}, h.token(), func(t *tree.Tree) error {
		return t.Configure(ctx, func(s *tree.Settings) { s.Limits = s.Limits.With(o.Limits) })
	})
}

func (h *Holder) claim(where string) claim {
	if h.member != nil { // the lease keeps this description when it is passed on
		return claim{Claim: store.Claim{Holder: h.token(), Kind: store.Shared, Owner: "shared mounts"}}
	}
	return claim{Claim: store.Claim{Holder: h.token(), Kind: store.Exclusive, Owner: describeOwner(where), Alone: true}}
}

// firstRows asks for what a mounted tree starts with.
func firstRows(name string, id store.ID) store.Query {
	return store.Query{Name: name, ID: id, Inodes: []store.Ino{store.Root}, Orphans: true}
}

func (h *Holder) load(ctx context.Context) error {
	q := firstRows(h.name, h.id)
	rows, err := h.db.Store.Load(ctx, q)
	if err == nil {
		h.tree = tree.New(h.life, q, rows, tree.Options{
			Source: h.db.forever, Cache: h.db.Cache, Mounted: true, Leased: true, Shared: h.member != nil, Wanted: func() { signal(h.wanted) },
		})
	}
	return err
}

// start opens a tree that is up to date, with a lease that was renewed no earlier than asked.
func (h *Holder) start(asked time.Time, stateDir string) {
	h.tree.Attach(h.journal, h.noteUnsaved)
	first := h.tree.Stats()
	h.saved = first.Changes
	context.AfterFunc(h.life, h.db.renewals.add(h))
	h.lease.Store(&tenure{h.token(), time.Now()})
	h.pins.keepDeparted(&h.resident)
	if h.member != nil {
		h.member.start()
	}
	if h.member != nil || time.Since(asked) > renewEvery/2 {
		signal(h.polled)
	}
	h.tree.TakeBack(asked.Add(trustSpan))
	for _, work := range []func(){h.commitAll, h.compactAll, h.hostAll, func() { h.collectAll(first, stateDir) }} {
		h.workers.Go(work)
	}
}
