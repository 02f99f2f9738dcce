package mountpoint

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// deathWait is how long a daemon that was just killed may take to let go of its device.
const deathWait = 2 * time.Second

// Check reports why dir cannot be mounted on, after clearing a dead mount of
// ours from it. An empty volume or bind mount will do, as containers are given those.
func Check(dir string) error {
	unusable := func(format string, args ...any) error {
		return fmt.Errorf("%w on %s: %s", ErrUnusable, dir, fmt.Sprintf(format, args...))
	}
	path, err := Resolve(dir)
	switch {
	case errors.Is(err, unix.ENOENT):
		return unusable("the directory does not exist: create it first, or give --mkdir")
	case errors.Is(err, unix.ENOTDIR):
		return unusable("it is not a directory: name an empty one")
	case err != nil:
		return unusable("%v", errors.Unwrap(err))
	}
	if err := ClearDead(path); err != nil {
		return err
	}
	switch entry, err := entryOf(path); {
	case err != nil:
		return err
	case entry.Mountpoint == path && entry.FSType == Type:
		return unusable("a namespace is already mounted there: use `fsmount unmount`, or name another directory")
	case entry.Mountpoint == path && strings.HasPrefix(entry.FSType+".", "fuse."):
		return unusable("a %s file system is already mounted there: unmount it, or name another directory", entry.FSType)
	}
	switch name, err := firstName(path); {
	case err != nil:
		return unusable("%v", err)
	case name != "":
		return unusable("the directory is not empty (it holds %q): empty it, or name another", name)
	}
	fd, err := openDevice()
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// ClearDead detaches from dir every fsmount mount that has outlived its daemon.
func ClearDead(dir string) error {
	for {
		m, err := At(dir)
		if errors.Is(err, ErrNotMounted) {
			return nil
		}
		if err != nil || !errors.Is(m.Probe(deathWait), ErrDead) {
			return err
		}
		if err := Detach(dir, true); err != nil && m.Attached() {
			return fmt.Errorf("clear a dead mount: %w", err)
		}
	}
}

// firstName returns the name of one entry of a directory, or "" if it is empty.
func firstName(dir string) (string, error) {
	fd, err := openDir(dir)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	buffer := make([]byte, 1024)
	for {
		n, err := unix.ReadDirent(fd, buffer)
		if err != nil || n == 0 {
			return "", os.NewSyscallError("getdents", err)
		}
		if _, _, names := unix.ParseDirent(buffer[:n], 1, nil); len(names) > 0 {
			return names[0], nil
		}
	}
}

func openDir(dir string) (int, error) {
	return unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}
