package session

import (
	"cmp"
	"context"
	"sync/atomic"
	"syscall"

	"github.com/fsmount/fsmount/internal/locks"
	"github.com/fsmount/fsmount/store"
)

// Locks are the file locks of a namespace that is shared. Taking one takes the
// lease, and so shows everything that was written before it was free.
type Locks struct {
	of     *resident
	table  locks.Table
	member atomic.Pointer[member]
}

func (k *Locks) inUse() bool {
	if k == nil {
		return false
	}
	s := k.table.Summary()
	return s.Holds || s.Waits
}

// Test returns a lock that is in the way of l, or nil.
func (k *Locks) Test(ctx context.Context, l locks.Lock) (*locks.Obstacle, error) {
	return k.decide(ctx, func() (*locks.Obstacle, error) {
		obstacle, _ := k.table.Test(l)
		return obstacle, nil
	})
}

// TryLock takes l, or returns EAGAIN.
func (k *Locks) TryLock(ctx context.Context, l locks.Lock) error {
	obstacle, err := k.decide(ctx, func() (*locks.Obstacle, error) { return k.table.Take(&l, false) })
	if obstacle != nil && err == nil {
		return syscall.EAGAIN
	}
	return err
}

// decide asks again if another mount's lock is in the way, since that can be given up without the lease.
func (k *Locks) decide(ctx context.Context, ask func() (*locks.Obstacle, error)) (obstacle *locks.Obstacle, err error) {
	if obstacle, err = k.once(ctx, ask); err != nil || obstacle == nil || !obstacle.Elsewhere {
		return obstacle, err
	}
	if err := k.member.Load().attend(ctx); err != nil {
		return nil, err
	}
	return k.once(ctx, ask)
}

func (k *Locks) once(ctx context.Context, ask func() (*locks.Obstacle, error)) (obstacle *locks.Obstacle, err error) {
	err = k.of.tree.Exclusively(ctx, func() (err error) {
		obstacle, err = ask()
		return err
	})
	// Taking a lock can also weaken one.
	if s := k.table.Summary(); err == nil && (s.Awaited || s.Waits) {
		signal(k.member.Load().nudged)
	}
	return obstacle, err
}

// Lock takes l, after those who were waiting for it before. It calls wait to sleep until something changes.
func (k *Locks) Lock(ctx context.Context, l locks.Lock, wait func(changed <-chan struct{}) error) error {
	defer func() {
		if k.table.Withdraw(&l) {
			signal(k.member.Load().nudged)
		}
	}()
	for {
		obstacle, err := k.once(ctx, func() (*locks.Obstacle, error) { return k.table.Take(&l, true) })
		if err != nil || obstacle == nil {
			return err
		}
		for obstacle, changed := k.table.Test(l); obstacle != nil; obstacle, changed = k.table.Test(l) {
			if err := cmp.Or(wait(changed), k.of.tree.Err()); err != nil {
				return err
			}
		}
	}
}

// Unlock gives up what l's owner holds in l's range.
func (k *Locks) Unlock(ctx context.Context, l locks.Lock) error {
	return k.tell(ctx, k.table.Release(l))
}

// Close gives up what was taken through a handle.
func (k *Locks) Close(ctx context.Context, ino store.Ino, handle uint64) error {
	return k.tell(ctx, k.table.Close(ino, handle))
}

// tell sees that the others learn of a lock that was freed. With the lease here, they cannot decide before they do.
func (k *Locks) tell(ctx context.Context, freed bool) error {
	switch m := k.member.Load(); {
	case !freed:
	case k.of.tree.IsAway():
		return cmp.Or(k.of.tree.Err(), m.report(ctx))
	case k.table.Summary().Awaited:
		signal(m.nudged)
	}
	return nil
}
