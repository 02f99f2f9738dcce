package fusefs

import (
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/journal"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// errno is the one place where an error becomes a status. Anything unforeseen is
// EIO, and is logged, since the caller learns no more than that.
func (fs *fileSystem) errno(err error) fuse.Status {
	// Only a bare errno is a rule's answer. A wrapped one is the network's or the state disk's.
	if errno, ok := err.(syscall.Errno); ok || err == nil { //nolint:errorlint // see above
		return fuse.Status(errno)
	}
	var refusal *quota.Error
	switch {
	case errors.As(err, &refusal) && refusal.Limit == quota.MaxFileBytes:
		return fuse.Status(syscall.EFBIG)
	case refusal != nil:
		return fuse.Status(syscall.EDQUOT)
	case errors.Is(err, session.ErrLost), errors.Is(err, store.ErrGone), errors.Is(err, store.ErrNotFound):
		return fuse.Status(syscall.ESTALE)
	case errors.Is(err, session.ErrOwned):
		return fuse.EBUSY
	}
	fs.server.opts.Logger.Error("a call failed", zap.Error(err))
	if errors.Is(err, journal.ErrUnwritable) && errors.Is(err, syscall.ENOSPC) {
		return fuse.Status(syscall.ENOSPC)
	}
	return fuse.EIO
}
