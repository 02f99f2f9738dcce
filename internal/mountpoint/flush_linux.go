package mountpoint

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// lostMark is an extended attribute on the bare directory. A mount that loses
// its namespace goes away, and whoever flushes afterwards must still be told.
const lostMark = "user.fsmount.lost"

// Flush returns once the mount that dir is on has saved everything. Its errors
// include ErrLost, ErrDead and ErrNotMounted.
func Flush(dir string) error {
	fd, err := openDir(dir)
	if err == nil {
		err = unix.Fsync(fd)
		_ = unix.Close(fd)
	}
	_, absent := Containing(dir)
	switch {
	case errors.Is(err, unix.ESTALE), absent != nil && markedLost(dir):
		return fmt.Errorf("%s: %w to another owner or a drop: `fsmount recover` lists anything that it could not save", dir, ErrLost)
	case disconnected(err):
		return fmt.Errorf("%s: %w: mount it again with the same state folder to save what its journal holds", dir, ErrDead)
	case absent != nil:
		return absent
	case errors.Is(err, unix.EIO):
		return fmt.Errorf("%s could not be saved: %w: check the database and the daemon's log, then try again", dir, err)
	case err != nil:
		return fmt.Errorf("flush %s: %w", dir, err)
	}
	return nil
}

func markedLost(dir string) bool {
	_, err := unix.Getxattr(dir, lostMark, nil)
	return err == nil
}

// Bare is the directory underneath a mount.
type Bare struct{ fd int }

// OpenBare opens dir, which is about to be mounted on, and forgets any earlier loss there.
func OpenBare(dir string) (Bare, error) {
	fd, err := openDir(dir)
	if err != nil {
		return Bare{}, fmt.Errorf("open %s: %w", dir, err)
	}
	_ = unix.Fremovexattr(fd, lostMark) // usually absent
	return Bare{fd}, nil
}

// MarkLost makes Flush return ErrLost after the mount has gone. Where the
// directory takes no extended attributes, Flush returns ErrNotMounted instead.
func (b Bare) MarkLost() { _ = unix.Fsetxattr(b.fd, lostMark, []byte("1"), 0) }

// Close lets go of the directory.
func (b Bare) Close() { _ = unix.Close(b.fd) }
