package mountpoint

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Ask runs a question about an extended attribute that only our mounts have, and
// turns its failure into ErrSilent, ErrDead, ErrLost or ErrNotMounted. It does not
// read the mount table, so dir may be another process's view, as /proc/PID/cwd is.
func Ask(dir string, patience time.Duration, question func() error) error {
	err := within(patience, question)
	switch {
	case errors.Is(err, ErrSilent):
		return fmt.Errorf("%s: %w within %v: it is frozen or overloaded", dir, err, patience)
	case disconnected(err):
		return dead(dir)
	case errors.Is(err, unix.ESTALE):
		return lost(dir)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("%s is %w: it does not exist", dir, ErrNotMounted)
	case errors.Is(err, unix.ENOTSUP), errors.Is(err, unix.ENODATA):
		if markedLost(dir) {
			return lost(dir)
		}
		return notMounted(dir)
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w: another user's mount needs --owner or --allow-other", err)
	}
	return err
}

// within gives up on a call that waits for a daemon, and leaves it waiting.
func within(patience time.Duration, call func() error) error {
	answer := make(chan error, 1)
	go func() { answer <- call() }()
	select {
	case err := <-answer:
		return err
	case <-time.After(patience):
		return ErrSilent
	}
}
