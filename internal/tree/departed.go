package tree

import (
	"slices"
	"syscall"
	"time"
)

// depart deals with an inode that another writer has dropped. Whoever has it open goes on using it.
func (t *Tree) depart(n *node, stale *Stale) {
	if !n.isCached() {
		t.evict(n)
		return
	}
	if _, already := t.departed[n.Ino]; !already {
		t.departed[n.Ino] = t.base.Seq
	}
	n.Nlink = 0
	t.noteLinks(n)
	stale.Attrs = append(stale.Attrs, n.Ino)
}

// Departed returns the commits that dropped but open files are read from, in order.
func (t *Tree) Departed() (commits []int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ino, seq := range t.departed {
		if !t.opts.Shared || t.nodes[ino].opens > 0 {
			commits = append(commits, seq)
		}
	}
	slices.Sort(commits)
	return slices.Compact(commits)
}

// Kept says which of those commits are safe from collection, so that their files may be changed.
func (t *Tree) Kept(commits []int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = commits
}

// rebuild returns c, or if that alters a departed file, brings the file back and builds the change again.
func (t *Tree) rebuild(c *Change, now time.Time, build func(*Change) error) (*Change, error) {
	for _, inode := range c.Inodes {
		if seq, departed := t.departed[inode.Ino]; departed {
			if err := t.revive(t.nodes[inode.Ino], seq); err != nil {
				return c, err
			}
			c = t.newChange(now)
			return c, build(c)
		}
	}
	return c, nil
}

// revive stores a departed file again, as an orphan with the content that it had at commit seq.
func (t *Tree) revive(n *node, seq int64) error {
	if !n.IsRegular() || seq < t.erased || !slices.Contains(t.kept, seq) {
		return syscall.ESTALE
	}
	if _, err := t.file(n.Ino); err != nil {
		return err
	}
	if err := t.ledger.Limits.Admit(t.ledger.Usage, n.Usage()); err != nil {
		return err
	}
	c := t.newChange(time.Time{})
	c.Inodes, c.Splice = append(c.Inodes, n.Inode), Splice{Len: n.Size, Stored: n.rowsBetween(0, n.Size)}
	if err := t.journal.Append(c); err != nil {
		return err
	}
	delete(t.departed, n.Ino)
	n.setExtents(nil)
	n.stored, t.ledger.Usage = false, t.ledger.Usage.Plus(n.Usage())
	t.apply(c)
	return nil
}
