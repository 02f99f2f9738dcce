package fsck

import (
	"strings"

	"github.com/fsmount/fsmount/store"
)

// maxName is Linux's NAME_MAX.
const maxName = 255

func (c *checker) checkTree() {
	if root := c.inodes[store.Root]; root == nil {
		c.report("the root is missing")
	} else if !root.IsDir() {
		c.report("the root is not a directory")
	}
	for _, entry := range c.Entries {
		c.checkEntry(entry)
	}
	reached := c.reachable()
	for ino, inode := range c.inodes {
		c.checkInode(inode)
		c.checkLinks(inode)
		if inode.Nlink > 0 && !reached[ino] {
			c.fault(ino, "cannot be reached from the root")
		}
	}
}

func (c *checker) checkEntry(e store.Entry) {
	if e.Name == "" || e.Name == "." || e.Name == ".." || len(e.Name) > maxName || strings.ContainsAny(e.Name, "/\x00") {
		c.fault(e.Parent, "%q is not a valid name", e.Name)
	}
	if parent := c.inodes[e.Parent]; parent == nil || !parent.IsDir() {
		c.fault(e.Parent, "holds the name %q, but is not a directory", e.Name)
	}
	if c.inodes[e.Ino] == nil {
		c.fault(e.Ino, "has a name, but no inode")
	}
}

func (c *checker) checkInode(inode *store.Inode) {
	if inode.Ino < store.Root || inode.Ino >= c.Head.NextIno {
		c.fault(inode.Ino, "its number was never given out: the next is %d", c.Head.NextIno)
	}
	if inode.Version >= c.Head.NextVersion {
		c.fault(inode.Ino, "its version %d was never given out: the next is %d", inode.Version, c.Head.NextVersion)
	}
	if inode.Size < 0 {
		c.fault(inode.Ino, "its size is negative")
	}
	if inode.IsSymlink() && inode.Size != int64(len(inode.Target)) {
		c.fault(inode.Ino, "its size is %d, but its target's length is %d", inode.Size, len(inode.Target))
	}
}

func (c *checker) checkLinks(inode *store.Inode) {
	ino, names := inode.Ino, len(c.names[inode.Ino])
	links := names
	switch {
	case !inode.IsDir():
	case inode.Nlink == 0 && ino != store.Root:
		if len(c.children[ino]) > 0 {
			c.fault(ino, "is a deleted directory, but has entries")
		}
	default:
		if ino == store.Root && names > 0 {
			c.fault(ino, "is the root, but has a name")
		} else if ino != store.Root && names != 1 {
			c.fault(ino, "is a directory with %d names", names)
		}
		links = 2
		for _, entry := range c.children[ino] {
			if child := c.inodes[entry.Ino]; child != nil && child.IsDir() {
				links++
			}
		}
	}
	if int(inode.Nlink) != links {
		c.fault(ino, "its link count is %d, but a recount gives %d", inode.Nlink, links)
	}
}

func (c *checker) reachable() map[store.Ino]bool {
	reached := map[store.Ino]bool{store.Root: true}
	for queue := []store.Ino{store.Root}; len(queue) > 0; queue = queue[1:] {
		for _, entry := range c.children[queue[0]] {
			if !reached[entry.Ino] {
				reached[entry.Ino] = true
				queue = append(queue, entry.Ino)
			}
		}
	}
	return reached
}
