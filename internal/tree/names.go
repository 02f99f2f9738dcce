package tree

import (
	"context"
	"syscall"

	"github.com/fsmount/fsmount/store"
)

// The longest name and link target, as on ext4.
const (
	MaxName   = 255
	MaxTarget = 4095
)

// dirSize is the size that a directory reports.
const dirSize = 4096

// Lookup returns what a name stands for.
func (t *Tree) Lookup(ctx context.Context, parent store.Ino, name string) (inode store.Inode, err error) {
	err = t.look(ctx, func() error {
		dir, n, err := t.existing(parent, name)
		if err == nil {
			inode, dir.dir.byName[name].replaced = n.Inode, false
			n.lookedUp(t.gate.away)
			t.hold(n)
		} else {
			t.gate.noteRetry(ctx)
		}
		return err
	})
	return inode, err
}

func (t *Tree) existing(parent store.Ino, name string) (dir, child *node, err error) {
	dir, child, err = t.child(parent, name)
	if err == nil && child == nil {
		err = syscall.ENOENT
	}
	return dir, child, err
}

// vacancy returns a directory in which name can be made.
func (t *Tree) vacancy(parent store.Ino, name string) (*node, error) {
	dir, child, err := t.child(parent, name)
	switch {
	case err != nil:
		return nil, err
	case child != nil:
		return nil, syscall.EEXIST
	case dir.Nlink == 0:
		return nil, syscall.ENOENT
	}
	return dir, nil
}

// Listed is one name of a listing.
type Listed struct {
	Name   string
	Inode  *store.Inode // valid only during the visit
	Cookie uint64
}

// List visits a directory's names, "." and ".." first, from after a cookie until
// visit returns false. With hold, each other name that visit accepts counts as a Lookup.
func (t *Tree) List(ctx context.Context, ino store.Ino, cookie uint64, hold bool, visit func(Listed) bool) error {
	return t.look(ctx, func() error {
		dir, err := t.listing(ino)
		if err != nil {
			return err
		}
		above := dir
		if parent := t.nodes[dir.parent]; parent != nil {
			above = parent
		}
		if cookie < 1 && !visit(Listed{".", &dir.Inode, 1}) || cookie < 2 && !visit(Listed{"..", &above.Inode, 2}) {
			return nil
		}
		for _, e := range dir.dir.after(cookie) {
			if e.node == nil {
				continue
			}
			if !visit(Listed{e.name, &e.node.Inode, e.cookie}) {
				break
			}
			if hold {
				e.replaced = false
				t.hold(e.node)
			}
		}
		return nil
	})
}

// Spec describes an inode to make. Mode includes its type.
type Spec struct {
	Mode, UID, GID, Rdev uint32
	Target               string
}

// RootInode returns the root of a new namespace.
func RootInode(now store.Time) store.Inode {
	return store.Inode{
		Ino: store.Root, Mode: store.TypeDir | 0o755, UID: store.WorkspaceOwner, GID: store.WorkspaceOwner,
		Nlink: 2, Size: dirSize, Version: 1, Atime: now, Mtime: now, Ctime: now,
	}
}

// Make makes a file, directory, link or special file. With no name, it is made already deleted.
func (t *Tree) Make(ctx context.Context, parent store.Ino, name string, spec Spec) (made store.Inode, err error) {
	if len(spec.Target) > MaxTarget {
		return made, syscall.ENAMETOOLONG
	}
	err = t.mutate(ctx, func(c *Change) error {
		dir, err := t.vacancy(parent, name)
		if err != nil {
			return err
		}
		made = store.Inode{
			Ino: t.ledger.NextIno, Version: t.ledger.NextVersion, Mode: spec.Mode, UID: spec.UID, GID: spec.GID, Rdev: spec.Rdev,
			Target: spec.Target, Size: int64(len(spec.Target)), Atime: c.now, Mtime: c.now, Ctime: c.now,
		}
		if dir.Mode&setgid != 0 {
			made.GID = dir.GID
		}
		if name != "" {
			made.Nlink = 1
			c.setEntry(dir, name, made.Ino)
		}
		if made.IsDir() {
			made.Nlink, made.Size, made.Mode = 2, dirSize, made.Mode|dir.Mode&setgid
			c.edit(dir).Nlink++
		}
		c.Inodes, c.handedOut = append(c.Inodes, made), made.Ino
		return nil
	}, parent)
	return made, err
}

// Link gives an inode another name.
func (t *Tree) Link(ctx context.Context, ino, parent store.Ino, name string) (linked store.Inode, err error) {
	err = t.mutate(ctx, func(c *Change) error {
		n, err := t.node(ino)
		if err != nil {
			return err
		}
		dir, err := t.vacancy(parent, name)
		if err != nil {
			return err
		}
		if n.IsDir() {
			return syscall.EPERM
		}
		if _, departed := t.departed[ino]; departed && t.opts.Shared {
			return syscall.ESTALE // its name may stand for another file by now
		} else if departed {
			return syscall.ENOENT
		}
		inode := c.edit(n)
		inode.Nlink++
		c.setEntry(dir, name, ino)
		linked, c.handedOut = *inode, ino
		return nil
	}, ino, parent)
	return linked, err
}

// Remove is rmdir if isDir is set, and otherwise unlink.
func (t *Tree) Remove(ctx context.Context, parent store.Ino, name string, isDir bool) error {
	return t.mutate(ctx, func(c *Change) error {
		dir, n, err := t.existing(parent, name)
		if err != nil {
			return err
		}
		if dir.dir.isReplaced(name) {
			return syscall.ESTALE
		}
		c.setEntry(dir, name, 0)
		return t.unlink(c, dir, n, isDir)
	}, parent)
}

// unlink takes from n the link that it has in dir, for a caller that expects a directory or not.
func (t *Tree) unlink(c *Change, dir, n *node, isDir bool) error {
	switch {
	case n.IsDir() && !isDir:
		return syscall.EISDIR
	case !n.IsDir() && isDir:
		return syscall.ENOTDIR
	case !isDir:
		c.edit(n).Nlink--
		return nil
	}
	if _, err := t.listing(n.Ino); err != nil {
		return err
	}
	if !n.dir.isEmpty() {
		return syscall.ENOTEMPTY
	}
	c.edit(n).Nlink = 0
	c.edit(dir).Nlink--
	return nil
}
