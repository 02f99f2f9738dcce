package daemon

import (
	"context"

	"github.com/fsmount/fsmount/fusefs"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/namespace"
)

// manyConnections is how many a mount of all namespaces makes to Postgres.
const manyConnections = 8

// served is what a daemon mounts: one namespace, or many.
type served interface {
	mount(dir string, o fusefs.Options) (*fusefs.Server, error)
	Sync(context.Context) error
	Done() <-chan struct{}
	Err() error
	Close(context.Context) error
}

type one struct{ session.Session }

func (s one) mount(dir string, o fusefs.Options) (*fusefs.Server, error) {
	return fusefs.Mount(dir, s.Session, o)
}

type many struct {
	*session.Fleet
	prefix namespace.Prefix
}

func (s many) mount(dir string, o fusefs.Options) (*fusefs.Server, error) {
	return fusefs.MountAll(dir, s.Fleet, s.prefix, o)
}

func (d *daemon) take(ctx context.Context) (_ served, err error) {
	own := namespace.OwnOptions{StateDir: d.StateDir, Where: d.Dir, Takeover: d.Takeover, Wait: d.Wait, Shared: d.Shared, Limits: d.Limits}
	if d.All {
		return d.takeAll(own)
	}
	var s one
	switch ns := d.db.Namespace(d.name()); {
	case d.At != "":
		s.Session, err = ns.FollowAt(ctx, d.At)
	case d.ReadOnly:
		s.Session, err = ns.Follow(ctx)
	default:
		s.Session, err = ns.Own(ctx, own)
	}
	return s, err
}

func (d *daemon) takeAll(own namespace.OwnOptions) (_ served, err error) {
	var s many
	if d.Prefix != "" {
		if s.prefix, err = namespace.ParsePrefix(d.Prefix, namespace.Values{}); err != nil {
			return nil, err
		}
	}
	s.Fleet, err = d.db.Fleet(namespace.FleetOptions{OwnOptions: own, ReadOnly: d.ReadOnly, Prefix: s.prefix.Stored(), Idle: d.Idle})
	return s, err
}
