package fusefs

import (
	"context"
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
func (sp space) expireInode(ino store.Ino, from, length int64) (missed bool) {
	return sp.server.notify(fuse.NOTIFY_INVAL_INODE, bytesOf(&fuse.NotifyInvalInodeOut{Ino: sp.node(ino), Off: from, Length: length}), nil)
}

// extend raises the kernel's idea of a file's size, by storing its last byte. The kernel
// would ask, but ignores an answer that a write or an invalidation overtakes, and reads up to the old end.
func (sp space) extend(ino store.Ino, size int64, last byte) {
	// The size is set at once. The byte may wait for its page, and be out of date by then.
	briefly(func() {
		sp.server.notify(fuse.NOTIFY_STORE_CACHE, bytesOf(&fuse.NotifyStoreOut{Nodeid: sp.node(ino), Offset: uint64(size - 1), Size: 1}), []byte{last})
		sp.expireInode(ino, size-1, 1)
	})
}

// extendAll extends a few files, since each may cost a query.
func (sp space) extendAll(grown []tree.Growth) {
	const most = 8
	for _, g := range grown[:min(most, len(grown))] {
		var last [1]byte
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		n, _ := sp.tree.Read(ctx, g.Ino, g.Size-1, last[:]) // failing that, the kernel asks
		if cancel(); n == 1 {
			sp.extend(g.Ino, g.Size, last[0])
		}
	}
}

// invalidate must not be called from a handler, whose caller holds the locks that it waits for.
func (sp space) invalidate(stale tree.Stale) {
	if !sp.server.opts.ReadOnly && !sp.server.shared { // a follower may lag, and must not be slow
		sp.extendAll(stale.Grown)
	}
	for _, e := range stale.Entries {
		body := &fuse.NotifyInvalEntryOut{Parent: sp.node(e.Parent), NameLen: uint32(len(e.Name))}
		sp.server.notify(fuse.NOTIFY_INVAL_ENTRY, bytesOf(body), []byte(e.Name+"\x00"))
	}
	// An inode that the kernel was handed but does not have is on its way out, or
	// on its way in with the old attributes, which would then be cached for good.
	expired := func(from int64) func(store.Ino) bool {
		return func(ino store.Ino) bool { return !sp.expireInode(ino, from, 0) || !sp.tree.IsHeld(ino) }
	}
	attrs, data := slices.DeleteFunc(stale.Attrs, expired(-1)), slices.DeleteFunc(stale.Data, expired(0))
	for start := time.Now(); len(attrs)+len(data) > 0 && time.Since(start) < arrivalWait; {
		time.Sleep(200 * time.Microsecond)
		attrs, data = slices.DeleteFunc(attrs, expired(-1)), slices.DeleteFunc(data, expired(0))
	}
	sp.revisit(stale.Moved)
}

// unwrite drops pages into which the kernel copied bytes that were then refused, or put elsewhere.
func (c *call) unwrite(off, length int64) {
	c.Done()
	sp, ino := c.space, c.ino
	briefly(func() { sp.expireInode(ino, off, length) })
}

// briefly starts a notification that may wait for a page which a write has locked, and gives it a moment to end.
func briefly(notify func()) {
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		close(started)
		notify()
	}()
	<-started
	select {
	case <-ended:
	case <-time.After(unwriteWait):
	}
}
