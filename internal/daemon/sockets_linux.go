package daemon

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/namespace"
)

// slot is where, in a state folder, the runs of one namespace meet.
type slot struct {
	stateDir string
	label    string // for people
	id       uint64
}

func slotOf(c *Config) (slot, error) {
	databaseKey, err := namespace.Key(c.Database)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t%s", databaseKey, c.Namespace, c.ReadOnly, c.At))
	// Short and plain, because the path ends up in #! lines and Unix socket names.
	words := strings.FieldsFunc(c.name().String(), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	label := strings.Join(words, "-")
	return slot{c.StateDir, label[:min(len(label), 20)], binary.BigEndian.Uint64(sum[:]) >> 2}, err
}

func (s slot) folder() string { return filepath.Join(s.stateDir, "run") }

// dir is the mount point for a run that names none.
func (s slot) dir() string {
	return filepath.Join(s.folder(), strings.TrimLeft(fmt.Sprintf("%s-%016x", s.label, s.id), "-"))
}

func (s slot) socket() string { return fmt.Sprintf("%016x.sock", s.id) }

// withAddress reaches the socket through a descriptor, since a socket's address
// holds only 107 bytes and the state folder's path may be longer.
func (s slot) withAddress(use func(*net.UnixAddr) error) error {
	if err := os.MkdirAll(s.folder(), 0o700); err != nil {
		return err
	}
	fd, err := unix.Open(s.folder(), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(&net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", fd, s.socket())})
}

// listen replaces any socket that is there. The caller has the lease or the
// slot's lock, so that socket's daemon is dead or on its way out.
func (s slot) listen() (l listener, err error) {
	l.path = filepath.Join(s.folder(), s.socket())
	err = s.withAddress(func(address *net.UnixAddr) (err error) {
		_ = os.Remove(l.path)
		if l.UnixListener, err = net.ListenUnix("unix", address); err != nil {
			return err
		}
		l.SetUnlinkOnClose(false)
		l.file, err = os.Lstat(l.path)
		return err
	})
	if err != nil {
		return listener{}, fmt.Errorf("make a socket in the state folder %s: %w", s.stateDir, err)
	}
	return l, nil
}

// dial returns nil if no daemon listens.
func (s slot) dial() (l *line) {
	_ = s.withAddress(func(address *net.UnixAddr) error {
		conn, err := net.DialUnix("unix", nil, address)
		if err == nil {
			l = newLine(conn)
		}
		return err
	})
	return l
}

// tryLock takes the right to start the slot's daemon, or returns nil if another
// has it. The right passes with the file to a child, and ends when both have
// closed it. Each slot locks one byte of the same file, so none is left to delete.
func (s slot) tryLock() (*os.File, error) {
	if err := os.MkdirAll(s.folder(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(s.folder(), "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(s.id), Len: 1})
	if err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, unix.EAGAIN) {
		return nil, nil
	}
	return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
}

// watchAddress is abstract, so that it can be found without the state folder.
func watchAddress(pid int, dir string) *net.UnixAddr {
	return &net.UnixAddr{Name: fmt.Sprintf("@fsmount/%d/%.16x", pid, sha256.Sum256([]byte(dir)))}
}

// listener is a socket and, unless it is abstract, its file.
type listener struct {
	*net.UnixListener
	path string
	file os.FileInfo
}

// admits does for an abstract socket what the state folder's mode does for the other.
func (l listener) admits(conn *net.UnixConn) bool {
	if l.path != "" {
		return true
	}
	who, err := credentials(conn)
	return err == nil && (who.Uid == 0 || int(who.Uid) == os.Geteuid())
}

// credentials names the process at the other end.
func credentials(conn *net.UnixConn) (who *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { who, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return who, errors.Join(closed, err)
}

func (l listener) close() {
	// A successor may have put its own socket there.
	if now, err := os.Lstat(l.path); err == nil && os.SameFile(now, l.file) {
		_ = os.Remove(l.path)
	}
	_ = l.Close()
}

// line is a peer's end of a conversation.
type line struct {
	conn net.Conn
	in   *gob.Decoder
}

func newLine(conn net.Conn) *line { return &line{conn, gob.NewDecoder(conn)} }

// dialWatched returns nil unless the daemon with that pid listens for watchers of dir.
func dialWatched(pid int, dir string) *line {
	conn, err := net.DialUnix("unix", nil, watchAddress(pid, dir))
	if err != nil {
		return nil
	}
	// Root is believed even from another PID namespace, where its pid differs.
	if who, err := credentials(conn); err != nil || who.Uid != 0 && int(who.Pid) != pid {
		_ = conn.Close()
		return nil
	}
	return newLine(conn)
}

// greetingWait is how long a daemon may take to say anything before it counts as frozen.
const greetingWait = 10 * time.Second

func (l *line) greeting() (notice, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(greetingWait))
	defer l.conn.SetReadDeadline(time.Time{}) //nolint:errcheck // fails only once closed
	return l.next()
}

func (l *line) next() (n notice, err error) {
	err = l.in.Decode(&n)
	return n, err
}

// askOutcome needs no error: a daemon that has just ended has left its outcome to be read.
func (l *line) askOutcome() { _, _ = l.conn.Write([]byte{1}) }

func (l *line) hangUp() { _ = l.conn.Close() }

func (n notice) err() error {
	if n.Failure == nil {
		return nil
	}
	return n.Failure
}
