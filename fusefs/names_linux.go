package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

func (sp space) fillEntry(out *fuse.EntryOut, inode *store.Inode) {
	out.NodeId, out.EntryValid, out.AttrValid = sp.node(inode.Ino), cacheFor, cacheFor
	if sp.server.shared {
		out.EntryValid = 0
	}
	sp.fillAttr(&out.Attr, inode)
}

func (fs *fileSystem) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	c := fs.server.begin(cancel)
	inode, err := c.tree.Lookup(c, c.ino, name)
	status := fs.errno(err)
	if status == fuse.ENOENT {
		status = fuse.OK // node 0 is a miss that the kernel may cache
	}
	c.fillEntry(out, &inode)
	return status
}

func (fs *fileSystem) Forget(node, count uint64) {
	sp, ino := fs.server.locate(node)
	sp.tree.Forget(ino, count)
}

func (fs *fileSystem) make(c *call, in *fuse.InHeader, name string, spec tree.Spec, out *fuse.EntryOut) fuse.Status {
	spec.UID, spec.GID = stored(in.Uid, fs.server.opts.UID), stored(in.Gid, fs.server.opts.GID)
	inode, err := c.tree.Make(c, c.ino, name, spec)
	c.fillEntry(out, &inode)
	status := fs.errno(err)
	if status == fuse.Status(syscall.EEXIST) && !fs.server.shared {
		// The kernel believed the name free, so another writer has just taken it. This has it look again.
		return fuse.Status(syscall.ESTALE)
	}
	return status
}

func (fs *fileSystem) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(fs.server.begin(cancel), &in.InHeader, name, tree.Spec{Mode: in.Mode, Rdev: in.Rdev}, out)
}

func (fs *fileSystem) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(fs.server.begin(cancel), &in.InHeader, name, tree.Spec{Mode: store.TypeDir | in.Mode&^store.TypeMask}, out)
}

func (fs *fileSystem) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(fs.server.begin(cancel), in, name, tree.Spec{Mode: store.TypeSymlink | 0o777, Target: target}, out)
}

// Create gives way to Mknod where it can. The kernel sends a RELEASE for each
// created file until an OPEN has been declined, and that may never come.
func (fs *fileSystem) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	if name != "" && fs.server.offered&fuse.CAP_NO_OPEN_SUPPORT != 0 {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	return fs.make(fs.server.begin(cancel), &in.InHeader, name, tree.Spec{Mode: store.TypeRegular | in.Mode&^store.TypeMask}, &out.EntryOut)
}

func (fs *fileSystem) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	status := fs.Create(cancel, in, "", out)
	out.Nlink = 1 // the kernel takes one off
	return status
}

func (fs *fileSystem) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	c := fs.server.begin(cancel)
	from, ino := fs.server.locate(in.Oldnodeid)
	if from.base != c.base {
		return fuse.EXDEV
	}
	inode, err := c.tree.Link(c, ino, c.ino, name)
	c.fillEntry(out, &inode)
	return fs.errno(err)
}

func (fs *fileSystem) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := fs.server.begin(cancel)
	return fs.errno(c.tree.Remove(c, c.ino, name, false))
}

func (fs *fileSystem) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := fs.server.begin(cancel)
	return fs.errno(c.tree.Remove(c, c.ino, name, true))
}

var renameModes = map[uint32]tree.RenameMode{0: tree.Overwrite, unix.RENAME_NOREPLACE: tree.NoReplace, unix.RENAME_EXCHANGE: tree.Exchange}

func (fs *fileSystem) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	c := fs.server.begin(cancel)
	mode, known := renameModes[in.Flags]
	if !known {
		return fuse.EINVAL
	}
	target, dir := fs.server.locate(in.Newdir)
	if target.base != c.base {
		return fuse.EXDEV
	}
	return fs.errno(c.tree.Rename(c, c.ino, from, dir, to, mode))
}

func (fs *fileSystem) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if fs.server.offered&fuse.CAP_NO_OPENDIR_SUPPORT != 0 {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_CACHE_DIR
	return fuse.OK
}

func (sp space) dirEntry(e tree.Listed) fuse.DirEntry {
	return fuse.DirEntry{Name: e.Name, Mode: e.Inode.Mode, Ino: sp.node(e.Inode.Ino), Off: e.Cookie}
}

func (fs *fileSystem) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	c := fs.server.begin(cancel)
	return fs.errno(c.tree.List(c, c.ino, in.Offset, false, func(e tree.Listed) bool {
		return out.AddDirEntry(c.dirEntry(e))
	}))
}

func (fs *fileSystem) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	c := fs.server.begin(cancel)
	return fs.errno(c.tree.List(c, c.ino, in.Offset, true, func(e tree.Listed) bool {
		entry := out.AddDirLookupEntry(c.dirEntry(e))
		if entry != nil && e.Name != "." && e.Name != ".." {
			c.fillEntry(entry, e.Inode)
		}
		return entry != nil
	}))
}

func (fs *fileSystem) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return fs.Fsync(cancel, in)
}
