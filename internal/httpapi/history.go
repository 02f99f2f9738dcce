package httpapi

import (
	"github.com/fsmount/fsmount/internal/token"
	"github.com/fsmount/fsmount/namespace"
)

func (c *call) listSnapshots() (any, error) { return c.ns.Snapshots(c.ctx) }

func (c *call) snapshot() (any, error) {
	if !c.grant.Access.Includes(token.Admin) {
		// Counted before the list is read, so that each racing request is in one or the other.
		underWay, _ := c.snapshotting.add(c.ns.Name(), 1)
		defer c.snapshotting.add(c.ns.Name(), -1)
		taken, err := c.ns.Snapshots(c.ctx)
		switch {
		case err != nil:
			return nil, err
		case len(taken) >= c.Limits.Snapshots:
			return nil, refuse(tooManySnapshots, "the namespace has %d snapshots, and more than %d need admin access: have some deleted", len(taken), c.Limits.Snapshots)
		case len(taken)+underWay > c.Limits.Snapshots:
			return nil, refuse(busy, "other requests are taking the namespace's last snapshots: try again soon")
		}
	}
	return nil, c.ns.SnapshotAt(c.ctx, c.args.Get("snapshot"), c.args.Get("at"))
}

func (c *call) deleteSnapshot() (any, error) {
	return nil, c.ns.DeleteSnapshot(c.ctx, c.args.Get("snapshot"))
}

func (c *call) fork() (any, error) {
	name, err := c.nameInScope(c.args.Get("to"))
	if err == nil {
		_, err = c.ns.Fork(c.ctx, name, c.args.Get("at"))
	}
	return map[string]namespace.Name{"name": name}, err
}

func (c *call) diff() (any, error) { return c.ns.Diff(c.ctx, c.args.Get("from"), c.args.Get("to")) }

func (c *call) log() (any, error) {
	const usualLimit = 100
	return c.ns.Log(c.ctx, c.path, int(c.args.number("limit", usualLimit)))
}

func (c *call) restore() (any, error) {
	undo, err := c.ns.Restore(c.ctx, c.args.Get("ref"), c.args.Values["path"]...)
	return map[string]string{"undo": undo}, err
}

func (c *call) purge() (any, error) {
	purged, err := c.ns.Purge(c.ctx, c.args.Values["path"]...)
	return struct {
		Links []string `json:"links"`
		relatives
	}{purged.Links, c.relatives(purged.Forks)}, err
}
