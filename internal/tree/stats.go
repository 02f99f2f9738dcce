package tree

import (
	"time"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// Stats is a tree's state at one instant.
type Stats struct {
	store.Ledger
	Base store.Moment
	// Changes counts those applied, Written weighs them, and UnsavedBytes weighs those not yet committed.
	Changes      uint64
	Written      int64
	UnsavedBytes int64
	// UnsavedSince is when the oldest of those was made, if there is one.
	UnsavedSince time.Time
	// Distrusted says that changes wait for the lease to be renewed.
	Distrusted  bool
	Resting     bool
	Refusals    int64
	LastRefusal *quota.Error
	// Calls rises whenever the tree is used, and Nodes counts the inodes in memory.
	Calls uint64
	Nodes int
}

// Stats reports on the tree, even after Fail.
func (t *Tree) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := Stats{
		Ledger: t.ledger, Base: t.base, Changes: t.changes, Written: t.written, UnsavedBytes: t.unsavedWeight(), UnsavedSince: t.open.since,
		Distrusted: t.opts.Leased && !t.gate.resting && !t.gate.trusts(time.Now()), Resting: t.gate.resting,
		Refusals: t.refusals, LastRefusal: t.lastRefusal, Calls: t.calls, Nodes: len(t.nodes),
	}
	if t.sending != nil {
		s.UnsavedSince = t.sending.since
	}
	return s
}

func (t *Tree) unsavedWeight() int64 {
	if t.sending == nil {
		return t.open.weight
	}
	return t.open.weight + t.sending.Weight
}
