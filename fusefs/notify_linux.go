package fusefs

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

// unwriteWait bounds a write's wait for its own invalidation, which may in turn be waiting for the write.
const unwriteWait = 5 * time.Millisecond

// arrivalWait bounds the wait for a caller to take in an answer that it has been sent.
const arrivalWait = 2 * time.Second

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// refusal is the answer to a request that comes after the end.
func refusal(request []byte) []byte {
	header := &fuse.OutHeader{Unique: (*fuse.InHeader)(unsafe.Pointer(&request[0])).Unique, Status: -int32(unix.ENOTCONN)}
	header.Length = uint32(unsafe.Sizeof(*header))
	return bytesOf(header)
}

// notify sends a notification, which go-fuse's ProtocolServer leaves to
// its user. It reports whether the kernel had nothing cached that it applies to.
func (s *Server) notify(code int32, body, name []byte) (missed bool) {
	header := &fuse.OutHeader{Status: -code}
	header.Length = uint32(int(unsafe.Sizeof(*header)) + len(body) + len(name))
	err := s.device.notify(bytesOf(header), body, name)
	if missed = errors.Is(err, unix.ENOENT); err != nil && !missed && !errors.Is(err, unix.ENODEV) {
		s.opts.Logger.Warn("cannot invalidate the kernel's cache", zap.Error(err))
	}
	return missed
}

// expireInode drops an inode's attributes, and its content from an offset on, unless that is negative.
func (s *Server) expireInode(ino store.Ino, from, length int64) (missed bool) {
	return s.notify(fuse.NOTIFY_INVAL_INODE, bytesOf(&fuse.NotifyInvalInodeOut{Ino: uint64(ino), Off: from, Length: length}), nil)
}

// extend raises the kernel's idea of a file's size, by storing nothing at its end. The kernel
// would ask, but ignores an answer that a write or an invalidation overtakes, and reads up to the old end.
func (s *Server) extend(ino store.Ino, size int64) {
	s.notify(fuse.NOTIFY_STORE_CACHE, bytesOf(&fuse.NotifyStoreOut{Nodeid: uint64(ino), Offset: uint64(size)}), nil)
}

// invalidate must not be called from a handler, whose caller holds the locks that it waits for.
func (s *Server) invalidate(t *tree.Tree, stale tree.Stale) {
	for _, g := range stale.Grown {
		s.extend(g.Ino, g.Size)
	}
	for _, e := range stale.Entries {
		body := &fuse.NotifyInvalEntryOut{Parent: uint64(e.Parent), NameLen: uint32(len(e.Name))}
		s.notify(fuse.NOTIFY_INVAL_ENTRY, bytesOf(body), []byte(e.Name+"\x00"))
	}
	// An inode that the kernel was handed but does not have is on its way out, or
	// on its way in with the old attributes, which would then be cached for good.
	expired := func(from int64) func(store.Ino) bool {
		return func(ino store.Ino) bool { return !s.expireInode(ino, from, 0) || !t.IsHeld(ino) }
	}
	attrs, data := slices.DeleteFunc(stale.Attrs, expired(-1)), slices.DeleteFunc(stale.Data, expired(0))
	for start := time.Now(); len(attrs)+len(data) > 0 && time.Since(start) < arrivalWait; {
		time.Sleep(200 * time.Microsecond)
		attrs, data = slices.DeleteFunc(attrs, expired(-1)), slices.DeleteFunc(data, expired(0))
	}
	s.revisit(stale.Moved)
}

// unwrite drops pages into which the kernel copied bytes that were then refused, or put elsewhere.
func (s *Server) unwrite(c *call, ino store.Ino, off, length int64) {
	c.Done()
	dropped := make(chan struct{})
	go func() {
		defer close(dropped)
		s.expireInode(ino, off, length)
	}()
	select {
	case <-dropped:
	case <-time.After(unwriteWait):
	}
}
