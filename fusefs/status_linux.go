package fusefs

import (
	"cmp"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/status"
	"github.com/fsmount/fsmount/namespace"
)

// operations names the kernel's opcodes. The rest are counted together.
var operations = [64]string{
	1: "lookup", 2: "forget", 3: "getattr", 4: "setattr", 5: "readlink", 6: "symlink", 8: "create", 9: "mkdir",
	10: "unlink", 11: "rmdir", 12: "rename", 13: "link", 14: "open", 15: "read", 16: "write", 17: "statfs",
	18: "release", 20: "fsync", 21: "setxattr", 22: "getxattr", 23: "listxattr", 24: "removexattr", 25: "flush",
	28: "readdir", 30: "fsync", 31: "lock", 32: "lock", 33: "lock", 35: "create", 42: "forget", 43: "fallocate",
	44: "readdir", 45: "rename", 46: "lseek", 51: "create",
}

// tally counts requests by opcode, and failures by errno.
type tally struct {
	requests [len(operations)]atomic.Int64
	failures [256]atomic.Int64
}

func (t *tally) request(message []byte) {
	t.requests[min((*fuse.InHeader)(unsafe.Pointer(&message[0])).Opcode, uint32(len(operations)-1))].Add(1)
}

func (t *tally) reply(message []byte) {
	// These three only tell the kernel what need not be asked.
	switch errno := unix.Errno(-(*fuse.OutHeader)(unsafe.Pointer(&message[0])).Status); errno {
	case 0, unix.ENOSYS, unix.ENOTSUP, unix.ENOTTY:
	default:
		t.failures[uint8(errno)].Add(1)
	}
}

func (t *tally) describe(d *status.Daemon) {
	d.Calls, d.Errors = map[string]int64{}, map[string]int64{}
	for opcode := range t.requests {
		if n := t.requests[opcode].Load(); n > 0 {
			d.Calls[cmp.Or(operations[opcode], "other")] += n
			d.Requests += n
		}
	}
	for errno := range t.failures {
		if n := t.failures[errno].Load(); n > 0 {
			d.Errors[unix.ErrnoName(unix.Errno(errno))] = n
		}
	}
}

// Status describes the mount, without waiting for the kernel or the database.
func (s *Server) Status() status.Mount {
	m := s.describe(s.source.Status())
	m.Goroutines = runtime.NumGoroutine()
	s.tally.describe(&m.Daemon)
	if s.opts.Journals != nil {
		m.Journals = s.opts.Journals()
	}
	return m
}

func (s *Server) describe(m status.Mount) status.Mount {
	m.Workspace, m.PID, m.ReadOnly = namespace.StoredName(m.Workspace).String(), os.Getpid(), s.opts.ReadOnly
	return m
}
