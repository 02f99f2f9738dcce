package fusefs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

const (
	// requestSize has room for the largest transfer and its headers.
	requestSize = maxTransfer + 4096
	// spareCalls is how many calls' buffers are kept for reuse.
	spareCalls = 4
	// lookEvery is how often a waiting call looks for a reason to give up.
	lookEvery = 100 * time.Millisecond
)

// call is a request being handled, and the context in which the tree does so.
//
// Whatever waits asks for Done first, and nothing else does. So that is where the
// call hands the reading of requests to a new goroutine, and starts its clock.
// An interrupt alone does not end the wait, since any handled signal sends one.
type call struct {
	// space and ino are what the request is about.
	space
	ino store.Ino
	// in and out are mapped, so that a call that waits costs only the pages it has used.
	memory, in, out []byte
	request, reply  [1][]byte
	interrupted     <-chan struct{}

	ended    chan struct{} // made by Done
	mu       sync.Mutex    // guards err, timer and deadline
	err      error
	timer    *time.Timer
	deadline time.Time
}

var _ context.Context = (*call)(nil)

func (s *Server) newCall() (*call, error) {
	var memory []byte
	select {
	case spare := <-s.spares:
		memory = spare.memory
	default:
		var err error
		if memory, err = unix.Mmap(-1, 0, 2*requestSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return nil, err
		}
		_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // only saves memory
	}
	return &call{space: s.first, memory: memory, in: memory[:requestSize], out: memory[requestSize:]}, nil
}

func (s *Server) retire(c *call) {
	c.mu.Lock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
	c.mu.Unlock()
	select {
	case s.spares <- c:
	default:
		c.free()
	}
}

func (c *call) free() { _ = unix.Munmap(c.memory) } // fails only for memory that is not mapped

// begin returns the call for a handler that has just been entered.
func (s *Server) begin(interrupted <-chan struct{}) *call {
	c := s.inline.Load()
	c.interrupted = interrupted
	c.space, c.ino = s.locate(nodeOf(c.header()))
	return c
}

func nodeOf(in *fuse.InHeader) uint64 {
	if in.NodeId == disguisedRoot {
		return fuse.FUSE_ROOT_ID
	}
	return in.NodeId
}

func (c *call) header() *fuse.InHeader { return (*fuse.InHeader)(unsafe.Pointer(&c.in[0])) }

func (c *call) Done() <-chan struct{} {
	if c.ended == nil {
		c.ended = make(chan struct{})
		pid := c.header().Pid
		c.mu.Lock()
		c.timer, c.deadline = time.AfterFunc(lookEvery, func() { c.look(pid) }), time.Now().Add(c.server.opts.DBTimeout)
		c.mu.Unlock()
		c.server.readers.Go(c.server.read)
	}
	return c.ended
}

var errTimeout = errors.New("gave up waiting for the database")

// awaitLock waits for a change in the file locks, or for a moment. Any signal
// ends the wait, and the time does not count as the database's.
func (c *call) awaitLock(changed <-chan struct{}) error {
	select {
	case <-c.Done():
		return c.Err()
	case <-c.interrupted:
		return unix.EINTR
	case <-changed:
	case <-time.After(min(time.Second, c.server.opts.DBTimeout/4)):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = time.Now().Add(c.server.opts.DBTimeout)
	return nil
}

func (c *call) look(pid uint32) {
	var err error
	select {
	case <-c.interrupted:
		if isKilled(pid) {
			err = unix.EINTR
		}
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server.device.stopped.Load() {
		err = unix.ENOTCONN
	} else if time.Now().After(c.deadline) {
		err = errTimeout
	}
	if c.err = err; err != nil {
		close(c.ended)
	} else if c.timer != nil {
		c.timer.Reset(lookEvery)
	}
}

func (c *call) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *call) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c *call) Value(key any) any {
	if key == (tree.Caller{}) {
		return c.header().Pid
	}
	return nil
}

var pendingSignals = regexp.MustCompile(`(?m)^(?:Sig|Shd)Pnd:\s*([0-9a-f]+)$`)

// isKilled reports whether a thread is dying. The kernel marks one with SIGKILL
// for any fatal signal, and then waits for our answer all the same.
func isKilled(pid uint32) bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a caller in another pid namespace is not seen
	for _, match := range pendingSignals.FindAllSubmatch(text, -1) {
		if mask, _ := strconv.ParseUint(string(match[1]), 16, 64); mask&(1<<(unix.SIGKILL-1)) != 0 {
			return true
		}
	}
	return false
}
