package daemon

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/internal/mountpoint"
	"github.com/fsmount/fsmount/internal/status"
)

// Flush returns once the mount that dir is on has saved everything.
func Flush(dir string) error { return mountpoint.Flush(dir) }

// Unmount returns once the mount on dir has gone, everything is saved and the
// lease is free. A mount that is busy, silent or unable to save stays, unless
// force is set. A dead mount is cleared, and a sealed directory made writable again.
func Unmount(dir string, force bool, warn func(string)) error {
	m, err := mountpoint.At(dir)
	if err != nil {
		if unseal(dir) {
			warn(dir + " had been left read-only by its last mount, and is writable again")
		}
		return err
	}
	watch, err := prepare(m)
	switch {
	case errors.Is(err, mountpoint.ErrDead):
		warn("the daemon had died: the next mount with the same state folder saves what its journal holds")
		defer unseal(m.Dir)
		return mountpoint.ClearDead(m.Dir)
	case err != nil && !force && !errors.Is(err, mountpoint.ErrLost):
		return fmt.Errorf("%w; it is still mounted, and --force detaches it regardless", err)
	case err != nil:
		return errors.Join(err, detach(m, true))
	}
	if watch != nil {
		defer watch.hangUp()
	}
	if err := detach(m, force); err != nil {
		return err
	}
	if watch == nil {
		warn("saved and unmounted, but the daemon is out of reach from here, so its lease may be held a moment longer")
		return nil
	}
	watch.askOutcome()
	n, err := watch.next()
	if err != nil {
		return errors.New("the daemon died before it had finished: mount again with the same state folder to save what its journal holds")
	}
	return n.err()
}

// unseal gives back a directory that no daemon is left to give back.
func unseal(dir string) bool {
	if _, err := mountpoint.Containing(dir); err == nil {
		return false
	}
	bare, err := mountpoint.OpenBare(dir)
	if err != nil {
		return false
	}
	defer bare.Close()
	return bare.Unseal()
}

// prepare saves, and opens a line on which the daemon will say how it ended. The
// line is nil if the daemon is in another network namespace, or sees another path.
func prepare(m mountpoint.Mount) (*line, error) {
	if err := m.Probe(greetingWait); err != nil {
		return nil, err
	}
	if err := mountpoint.Flush(m.Dir); err != nil {
		return nil, err
	}
	state, err := status.Read(m.Dir)
	if err != nil {
		return nil, err
	}
	watch := dialWatched(state.PID, m.Dir)
	if watch == nil {
		return nil, nil
	}
	if _, err := watch.greeting(); err != nil {
		watch.hangUp()
		if errors.Is(err, io.EOF) { // it belongs to another user
			return nil, nil
		}
		return nil, fmt.Errorf("%s: %w", m.Dir, mountpoint.ErrSilent)
	}
	return watch, nil
}

func detach(m mountpoint.Mount, force bool) error {
	err := mountpoint.Detach(m.Dir, force)
	// A program that has just been told to exit, or a probe, may hold it for an instant.
	for pause := time.Millisecond; errors.Is(err, syscall.EBUSY) && pause < linger/2; pause *= 2 {
		time.Sleep(pause)
		err = mountpoint.Detach(m.Dir, force)
	}
	switch {
	case err == nil || !m.Attached():
		return nil
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("%s is busy: leave it and close its files (`fuser -m` names the processes), or cut them off with --force", m.Dir)
	}
	return err
}

func listenForWatchers(dir string) (listener, error) {
	l, err := net.ListenUnix("unix", watchAddress(os.Getpid(), dir))
	return listener{UnixListener: l}, err
}
