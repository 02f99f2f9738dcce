package tree

import (
	"context"
	"syscall"

	"github.com/fsmount/fsmount/store"
)

// RenameMode says what a Rename does about an existing target.
type RenameMode int

// The modes of a Rename.
const (
	Overwrite RenameMode = iota
	NoReplace
	Exchange
)

// Rename is renameat2(2).
func (t *Tree) Rename(ctx context.Context, fromDir store.Ino, fromName string, toDir store.Ino, toName string, mode RenameMode) error {
	return t.mutate(ctx, func(c *Change) error {
		from, moved, err := t.existing(fromDir, fromName)
		if err != nil {
			return err
		}
		to, target, err := t.child(toDir, toName)
		switch {
		case err != nil:
			return err
		case from.dir.isReplaced(fromName), to.dir.isReplaced(toName):
			return syscall.ESTALE
		case to.Nlink == 0, target == nil && mode == Exchange:
			return syscall.ENOENT
		case target != nil && mode == NoReplace:
			return syscall.EEXIST
		case target == moved:
			return nil
		}
		if err := t.move(c, moved, from, to, toName); err != nil {
			return err
		}
		if mode == Exchange {
			return t.move(c, target, to, from, fromName)
		}
		c.setEntry(from, fromName, 0)
		if target == nil {
			return nil
		}
		return t.unlink(c, to, target, moved.IsDir())
	}, fromDir, toDir)
}

// move gives n, which is leaving from, a name in to.
func (t *Tree) move(c *Change, n, from, to *node, name string) error {
	c.edit(n)
	c.setEntry(to, name, n.Ino)
	if !n.IsDir() || from == to {
		return nil
	}
	c.edit(from).Nlink--
	c.edit(to).Nlink++
	for above := to; above.Ino != store.Root; {
		if above == n {
			return syscall.EINVAL
		}
		var err error
		if above, err = t.parentOf(above); err != nil {
			return err
		}
	}
	return nil
}

// parentOf returns the directory above dir, which another writer may have moved to where the tree has not looked.
func (t *Tree) parentOf(dir *node) (*node, error) {
	if dir.parent != 0 {
		return t.node(dir.parent)
	}
	return nil, t.load(store.Query{Ancestry: []store.Ino{dir.Ino}}, nil, func() error {
		if dir.parent == 0 {
			return syscall.ESTALE
		}
		return nil
	})
}
