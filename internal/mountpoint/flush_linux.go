package mountpoint

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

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
		return lost(dir)
	case disconnected(err):
		return dead(dir)
	case absent != nil:
		return absent
	case errors.Is(err, unix.EIO):
		return fmt.Errorf("%s could not be saved: %w: check the database and the daemon's log, then try again", dir, err)
	case err != nil:
		return fmt.Errorf("flush %s: %w", dir, err)
	}
	return nil
}

func lost(dir string) error {
	return fmt.Errorf("%s: %w to another owner or a drop: `fsmount recover` lists anything that it could not save", dir, ErrLost)
}

func dead(dir string) error {
	return fmt.Errorf("%s: %w: mount it again with the same state folder to save what its journal holds", dir, ErrDead)
}
