package tree

import (
	"context"
	"slices"
	"time"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// Change is one atomic mutation, stated as its outcome, so that applying it
// takes no rule and no clock.
type Change struct {
	// Inodes are the new states of the inodes that it makes or alters.
	Inodes []store.Inode
	// Entries are the names that it sets, or removes where Ino is 0.
	Entries []store.Entry
	// Splice replaces content of Inodes[0].
	Splice Splice
	// Drop is an orphan that ceases to exist.
	Drop     store.Ino
	Settings *Settings

	now       store.Time
	handedOut store.Ino // the inode that the kernel will know by this change
}

// Splice empties Len bytes from Off, and then puts Data at Off, or adds extents
// whose content is in the database already.
type Splice struct {
	Off, Len int64
	Data     []byte
	Stored   []store.Extent
}

// Settings are the parts of the ledger that people choose.
type Settings struct {
	Limits  quota.Limits
	History time.Duration
}

// mostInodes is what a rename over another inode alters.
const mostInodes = 4

func (t *Tree) newChange(now time.Time) *Change {
	c := &t.scratch
	if c.Inodes == nil {
		c.Inodes = make([]store.Inode, 0, mostInodes) // edit's pointers rely on this never growing
	}
	*c = Change{Inodes: c.Inodes[:0], Entries: c.Entries[:0], now: store.TimeOf(now)}
	return c
}

func (c *Change) isEmpty() bool { return len(c.Inodes) == 0 && c.Drop == 0 && c.Settings == nil }

// edit returns n's state after the change, with its ctime set, for the caller to alter.
func (c *Change) edit(n *node) *store.Inode {
	for i := range c.Inodes {
		if c.Inodes[i].Ino == n.Ino {
			return &c.Inodes[i]
		}
	}
	c.Inodes = append(c.Inodes, n.Inode)
	inode := &c.Inodes[len(c.Inodes)-1]
	inode.Ctime = c.now
	return inode
}

// setEntry makes a name in dir stand for ino, or for nothing.
func (c *Change) setEntry(dir *node, name string, ino store.Ino) {
	c.edit(dir).Mtime = c.now
	c.Entries = append(c.Entries, store.Entry{Parent: dir.Ino, Name: name, Ino: ino})
}

// apply makes c true of the tree, and folds it into the open batch. Every inode
// that c alters is in memory, with its extents if c splices it.
func (t *Tree) apply(c *Change) {
	for i := range c.Inodes {
		t.applyInode(&c.Inodes[i])
	}
	for _, e := range c.Entries {
		dir := t.nodes[e.Parent]
		t.open.noteEntry(dir, e)
		dir.setChild(e.Name, t.nodes[e.Ino])
	}
	if c.Splice.Len > 0 {
		t.splice(t.nodes[c.Inodes[0].Ino], &c.Splice)
	}
	if n := t.nodes[c.Drop]; n != nil {
		t.ledger.Usage = t.ledger.Usage.Minus(n.Usage())
		t.noteDrop(n)
		t.evict(n)
	}
	if c.Settings != nil {
		t.ledger.Limits, t.ledger.History = c.Settings.Limits, c.Settings.History
	}
	t.changes++
	weight := int64(len(c.Splice.Data)) + rowWeight*int64(1+len(c.Entries))
	for i := range c.Inodes {
		weight += int64(len(c.Inodes[i].Xattrs) + len(c.Inodes[i].Target))
	}
	for _, x := range c.Splice.Stored {
		weight += int64(x.Len)
	}
	t.addWeight(weight)
}

func (t *Tree) applyInode(inode *store.Inode) {
	n := t.nodes[inode.Ino]
	if n == nil {
		n = newNode(inode)
		n.hasExtents = true
		if n.dir != nil {
			n.dir.complete = true
		}
		t.nodes[n.Ino] = n
		t.ledger.NextIno = max(t.ledger.NextIno, n.Ino+1)
	} else {
		t.ledger.Usage = t.ledger.Usage.Minus(n.Usage())
		n.Inode, n.foreign = *inode, false
	}
	t.ledger.Usage = t.ledger.Usage.Plus(n.Usage())
	t.ledger.NextVersion = max(t.ledger.NextVersion, n.Version+1)
	t.open.nodes[n.Ino] = n
	t.noteLinks(n)
}

// Replay applies changes that were journalled on top of this tree's commit, and
// names the commit that they will become. They are not checked again.
func (t *Tree) Replay(ctx context.Context, id store.Token, changes []Change) error {
	var touched []store.Ino
	for i := range changes {
		touched = append(touched, changes[i].Drop)
		for _, inode := range changes[i].Inodes {
			touched = append(touched, inode.Ino)
		}
	}
	slices.Sort(touched)
	// Those that the database lacks are made by the changes.
	if err := t.Preload(ctx, store.Query{Inodes: slices.Compact(touched)}); err != nil {
		return err
	}
	return t.run(ctx, func() error {
		for i := range changes {
			t.apply(&changes[i])
		}
		t.open.id = id
		return nil
	})
}
