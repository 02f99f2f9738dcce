package tree

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// mutate has build describe a change, and makes it. A change left empty is no change.
// The caller has reached the inodes in byPath by walking a path.
func (t *Tree) mutate(ctx context.Context, build func(c *Change) error, byPath ...store.Ino) error {
	held := false
	attempt := func() error {
		now := time.Now()
		if err := t.admitWriter(now); err != nil {
			if t.gate.away && !held {
				held = true
				t.gate.held.Add(1)
			}
			return err
		}
		if t.gate.lastChange = now; t.opts.Shared {
			t.gate.noteRetry(ctx)
			if err := t.checkPaths(ctx, byPath, held); err != nil {
				return err
			}
		}
		c := t.newChange(now)
		err := build(c)
		if err == nil && len(t.departed) > 0 {
			c, err = t.rebuild(c, now, build)
		}
		if err != nil || c.isEmpty() {
			return err
		}
		if err := t.admit(c); err != nil {
			return err
		}
		return t.record(c)
	}
	err := t.run(ctx, attempt)
	if t.opts.Shared && errors.Is(err, syscall.ESTALE) {
		t.ExpectRetry(ctx)
	}
	if held {
		t.gate.held.Add(-1)
	}
	if err == nil {
		return nil
	}
	var refusal *quota.Error
	if errors.As(err, &refusal) && refusal.Limit == quota.MaxBytes && t.Settle(ctx) {
		err = t.run(ctx, attempt)
	}
	if errors.As(err, &refusal) {
		t.mu.Lock()
		t.refusals++
		t.lastRefusal = refusal
		t.mu.Unlock()
	}
	return err
}

// admit checks c against the quota.
func (t *Tree) admit(c *Change) error {
	var growth quota.Usage
	for i := range c.Inodes {
		after := &c.Inodes[i]
		before := &store.Inode{}
		if n := t.nodes[after.Ino]; n != nil {
			before = &n.Inode
		}
		if after.IsRegular() {
			if err := t.ledger.Limits.AdmitFile(before.Size, after.Size); err != nil {
				return err
			}
		}
		growth = growth.Plus(after.Usage()).Minus(before.Usage())
	}
	if t.netting {
		return nil
	}
	return t.ledger.Limits.Admit(t.ledger.Usage, growth)
}

// record journals c and applies it.
func (t *Tree) record(c *Change) error {
	if t.journal != nil {
		if err := t.journal.Append(c); err != nil {
			return err
		}
	}
	t.apply(c)
	if c.Drop == 0 {
		for i := range c.Inodes {
			if ino := c.Inodes[i].Ino; c.Inodes[i].Nlink == 0 && ino != c.handedOut {
				defer t.reap(t.nodes[ino]) // deferred, since it reuses c
			}
		}
	}
	if c.handedOut != 0 {
		t.hold(t.nodes[c.handedOut])
	}
	return nil
}

// Configure replaces the limits and the history setting with what set makes of them.
func (t *Tree) Configure(ctx context.Context, set func(*Settings)) error {
	return t.mutate(ctx, func(c *Change) error {
		current := Settings{t.ledger.Limits, t.ledger.History}
		wanted := current
		set(&wanted)
		if wanted.History < 0 {
			return syscall.EINVAL
		}
		if wanted != current {
			c.Settings = &wanted
		}
		return wanted.Limits.Validate()
	})
}
