package daemon

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/exit"
	"github.com/fsmount/fsmount/internal/logs"
)

// order is what a detached daemon is to do. It travels over a socket, because
// a command line or an environment would show the database URL.
type order struct {
	Config
	// Transient makes the daemon end with its last share.
	Transient bool
	// OwnDir says that the daemon makes and removes Dir.
	OwnDir bool
}

// The descriptors that a detached daemon starts with.
const (
	starterSocket = 3 + iota
	starterStderr
	slotLock // only if it is transient
)

// logLimit is the size past which the next daemon to start sets the log aside.
const logLimit = 8 << 20

// Start mounts in a new process, which outlives this one, and returns once the mount answers.
func Start(c Config) error {
	s, err := spawn(order{Config: c}, nil)
	if err == nil {
		tellSystemd(fmt.Sprintf("MAINPID=%d\n%s", s.mount.PID, unitReady))
		s.hangUp()
	}
	return err
}

func logPath(stateDir string) string { return filepath.Join(stateDir, "daemon.log") }

func openLog(stateDir string) (*os.File, error) {
	path := logPath(stateDir)
	if info, err := os.Stat(path); err == nil && info.Size() > logLimit {
		_ = os.Rename(path, path+".1") // another daemon may have been quicker
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// spawn starts a daemon and returns a share in its mount.
func spawn(o order, lock *os.File) (*share, error) {
	cmd, conn, err := launch(o, lock)
	if err != nil {
		return nil, fmt.Errorf("start the daemon: %w", err)
	}
	s := &share{line: newLine(conn), process: cmd}
	if err = gob.NewEncoder(conn).Encode(o); err == nil {
		s.mount, err = s.next()
	}
	if err == nil && s.mount.Kind == serving {
		return s, nil
	}
	s.hangUp()
	if status := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("the daemon died as it started (%w): see %s", status, logPath(o.StateDir))
	}
	return nil, s.mount.err()
}

func launch(o order, lock *os.File) (*exec.Cmd, net.Conn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	log, err := openLog(o.StateDir)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "starter")
	defer theirs.Close()
	conn, err := adopt(pair[0])
	if err != nil {
		return nil, nil, err
	}
	// The arguments are only for people who list processes.
	cmd := exec.Command(self, Command, "--", o.subject(), o.Dir)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "FSMOUNT_DB=") || strings.HasPrefix(v, "FSMOUNT_SECRET=") || strings.HasPrefix(v, notifySocket+"=")
	})
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{theirs, os.Stderr, lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return cmd, conn, nil
}

// adopt turns a socket's descriptor into a connection, and closes the descriptor.
func adopt(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// starter is the process that started a detached daemon.
type starter struct {
	*peer
	// dismiss gives up what was lent for starting: its stderr and the slot's lock.
	dismiss func()
}

// Detached is the main function of a daemon that Start or Run has started.
func Detached() error {
	var o order
	conn, err := adopt(starterSocket)
	if err == nil {
		err = gob.NewDecoder(conn).Decode(&o)
	}
	if err != nil {
		return exit.Errorf(exit.Usage, "this command is internal: use `fsmount mount --daemon`")
	}
	closeStrayDescriptors(o.Transient)

	// Warnings also reach the user until the mount is ready.
	stderr := os.NewFile(starterStderr, "the starter's stderr")
	shown := zap.NewAtomicLevelAt(max(o.LogLevel, zap.WarnLevel))
	log := zap.New(zapcore.NewTee(logs.Core(os.Stderr, o.LogLevel).With([]zap.Field{zap.Int("pid", os.Getpid())}), logs.Core(stderr, shown)))
	s := &starter{peer: newPeer(conn)}
	s.dismiss = sync.OnceFunc(func() {
		shown.SetLevel(zapcore.InvalidLevel)
		_ = stderr.Close()
		if o.Transient {
			_ = unix.Close(slotLock)
		}
	})
	d := newDaemon(o, log)
	err = d.serve(s)
	s.dismiss()
	d.tellEnd(s.peer) // heard only if the mount never came up
	if err == nil {
		return nil
	}
	log.Error("the mount failed", zap.String("namespace", o.subject()), zap.Error(err))
	return &exit.Error{Code: d.outcome.Code}
}

// closeStrayDescriptors closes what the starter's own parent let it inherit: a
// pipe or a lock that a daemon would hold up for as long as it lives.
func closeStrayDescriptors(keepLock bool) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 || fd < starterSocket {
			continue
		}
		if fd == starterStderr || fd == slotLock && keepLock {
			unix.CloseOnExec(fd)
		} else {
			_ = unix.Close(fd)
		}
	}
}
