package namespace

import (
	"cmp"
	"context"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// Namespace is a handle on one namespace, which need not exist yet. It is safe for concurrent use.
type Namespace struct {
	db       *DB
	name     Name
	vol      volume.Volume
	readOnly bool
}

// Namespace returns a handle, without asking the database.
func (db *DB) Namespace(name Name) *Namespace {
	return &Namespace{db: db, name: name, vol: db.backend.Volume(name)}
}

// Name returns the namespace's name.
func (n *Namespace) Name() Name { return n.name }

// DefaultLimits returns the limits that the namespace gets if a write creates it.
func (n *Namespace) DefaultLimits() quota.Limits { return n.db.defaults }

// head returns what is committed, for a purpose that needs a database.
func (n *Namespace) head(ctx context.Context, purpose string) (store.Head, error) {
	if err := n.db.needDatabase(purpose); err != nil {
		return store.Head{}, err
	}
	head, err := n.db.sessions.Head(ctx, n.name.stored)
	return head, n.explain(err)
}

// saved returns the head once a live mount has saved.
func (n *Namespace) saved(ctx context.Context, purpose string) (store.Head, error) {
	head, err := n.head(ctx, purpose)
	if err == nil {
		head, err = n.db.sessions.Saved(ctx, head)
	}
	return head, n.explain(err)
}

// Info returns the namespace's usage, limits and owner.
func (n *Namespace) Info(ctx context.Context) (Info, error) {
	if f, ok := n.db.backend.(folders); ok {
		info, err := f.info(ctx, n.name)
		return info, n.explain(err)
	}
	if n.db.sessions == nil {
		usage, limits, err := n.Usage(ctx)
		return Info{Name: n.name, Usage: usage, Limits: limits}, err
	}
	head, err := n.saved(ctx, "describing")
	return infoOf(head), err
}

// SetLimits replaces the limits that are not zero, creating the namespace if it is new.
func (n *Namespace) SetLimits(ctx context.Context, limits quota.Limits) (Info, error) {
	if f, ok := n.db.backend.(folders); ok {
		return f.setLimits(ctx, n, limits)
	}
	return n.configure(ctx, func(s *tree.Settings) { s.Limits = s.Limits.With(limits) })
}

func (n *Namespace) configure(ctx context.Context, set func(*tree.Settings)) (info Info, err error) {
	if err := cmp.Or(n.writable(), n.db.needDatabase("storing settings")); err != nil {
		return info, err
	}
	err = n.db.sessions.Update(ctx, store.Query{Name: n.name.stored}, true, func(v *session.Visit) error {
		err := v.Configure(ctx, set)
		v.Head.Ledger = v.Stats().Ledger
		info = infoOf(v.Head)
		return err
	})
	return info, n.explain(err)
}

// Collect deletes the history that is past its time or its size, and the content that only it used.
func (n *Namespace) Collect(ctx context.Context) error {
	if err := n.writable(); err != nil {
		return err
	}
	head, err := n.saved(ctx, "garbage collection")
	if err != nil {
		return err
	}
	return n.explain(n.db.sessions.Collect(ctx, head.ID))
}

// OwnOptions say how Own gets the lease.
type OwnOptions = session.OwnOptions

// Own opens the namespace for a mount, creating it if it is new. It takes the
// lease, and commits what a killed mount left in the state folder.
func (n *Namespace) Own(ctx context.Context, o OwnOptions) (*session.Holder, error) {
	if err := cmp.Or(n.db.needDatabase("mounting"), n.writable()); err != nil {
		return nil, err
	}
	holder, err := n.db.sessions.Own(ctx, n.name.stored, o)
	return holder, n.explain(err)
}

// Follow opens the namespace for a read-only mount.
func (n *Namespace) Follow(ctx context.Context) (*session.Follower, error) {
	if _, err := n.saved(ctx, "mounting"); err != nil {
		return nil, err
	}
	follower, err := n.db.sessions.Follow(ctx, n.name.stored, 0)
	return follower, n.explain(err)
}
