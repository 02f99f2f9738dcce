package fusefs

import (
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/locks"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

// shared has the handlers that differ when other mounts write too.
//
// The kernel then asks about each name every time, since it cannot be told of a
// changed one while a call is waiting in that directory. It reports each open and
// close, which free locks. A file that is open for writing bypasses its pages, which
// keeps appends whole, and makes it refuse shared mappings, which could not be kept in step.
type shared struct {
	fuse.RawFileSystem
	fs      *fileSystem
	handles atomic.Uint64
}

func (s *shared) open(c *call, ino store.Ino, flags uint32, out *fuse.OpenOut) fuse.Status {
	writes := flags&unix.O_ACCMODE != unix.O_RDONLY
	if out.Fh, out.OpenFlags = s.handles.Add(1), fuse.FOPEN_KEEP_CACHE; writes {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	return s.fs.errno(c.tree.Open(c, ino, writes && ino == c.ino))
}

func (s *shared) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	c := s.fs.server.begin(cancel)
	return s.open(c, c.ino, in.Flags, out)
}

func (s *shared) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	c := s.fs.server.begin(cancel)
	status := s.fs.make(c, &in.InHeader, name, tree.Spec{Mode: store.TypeRegular | in.Mode&^store.TypeMask}, &out.EntryOut)
	switch {
	case status == fuse.Status(syscall.EEXIST) && in.Flags&unix.O_EXCL == 0:
		c.tree.ExpectRetry(c)
		return fuse.Status(syscall.ESTALE) // another mount has just made it, so it is to be opened
	case !status.Ok():
		return status
	}
	_, ino := s.fs.server.locate(out.NodeId)
	return s.open(c, ino, in.Flags, &out.OpenOut)
}

func (s *shared) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	status := s.Create(cancel, in, "", out)
	out.Nlink = 1 // the kernel takes one off
	return status
}

func (s *shared) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	c := s.fs.server.begin(cancel)
	if c.locks == nil {
		return s.fs.errno(c.tree.Err())
	}
	err := c.locks.Unlock(c, locks.Lock{Ino: c.ino, Owner: in.LockOwner, Last: locks.End})
	if err == nil && s.fs.server.opts.SyncClose && c.tree.IsUnsaved(c.ino) {
		err = c.sync(c)
	}
	return s.fs.errno(err)
}

func (s *shared) Release(cancel <-chan struct{}, in *fuse.ReleaseIn) {
	c := s.fs.server.begin(cancel)
	c.tree.Release(c.ino)
	c.closeHandle(in.Fh)
}

func (s *shared) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.Fh, out.OpenFlags = s.handles.Add(1), fuse.FOPEN_KEEP_CACHE|fuse.FOPEN_CACHE_DIR
	return fuse.OK
}

func (s *shared) ReleaseDir(in *fuse.ReleaseIn) { s.fs.server.begin(nil).closeHandle(in.Fh) }

func (c *call) closeHandle(handle uint64) {
	if c.locks != nil {
		_ = c.locks.Close(c, c.ino, handle) // the next report tells the others too
	}
}

func (s *shared) Read(cancel <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	if c := s.fs.server.begin(cancel); in.ReadFlags&fuse.READ_LOCKOWNER == 0 { // only a read that bypasses the pages names its caller
		c.tree.NotePaged(c.ino)
	}
	return s.RawFileSystem.Read(cancel, in, buf)
}

func (s *shared) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	c := s.fs.server.begin(cancel)
	return uint32(len(data)), s.fs.errno(c.tree.WriteThrough(c, c.ino, int64(in.Offset), data, writeFlags(in), func() {
		c.Done() // a page may be locked for a read that is yet to be answered
		c.expireInode(c.ino, 0, 0)
	}))
}
