package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// ErrBadPath is for a path that cannot be used for what was asked.
var ErrBadPath = errors.New("bad path")

// The ways in which a path is bad. Each also matches ErrBadPath.
var (
	ErrEscapes    = fmt.Errorf("%w: a symbolic link in it is absolute or leads out of the namespace", ErrBadPath)
	ErrLoop       = fmt.Errorf("%w: its symbolic links form a loop", ErrBadPath)
	ErrTooLong    = fmt.Errorf("%w: a name may have up to %d bytes, and a path or a link's target up to %d", ErrBadPath, MaxName, MaxPath)
	ErrRoot       = fmt.Errorf("%w: the root cannot be removed, moved or replaced", ErrBadPath)
	ErrIntoItself = fmt.Errorf("%w: a folder cannot be moved into itself", ErrBadPath)
)

// Errors for a path at which the wrong kind of thing stands.
var (
	ErrIsDir      = errors.New("is a folder")
	ErrNotDir     = errors.New("a file stands where a folder is needed")
	ErrNotEmpty   = errors.New("the folder is not empty")
	ErrNotRegular = errors.New("is not a regular file")
)

// ErrNoNamespace matches, as fs.ErrNotExist does, the error of a View of a namespace that does not exist.
var ErrNoNamespace = fmt.Errorf("namespace: %w", fs.ErrNotExist)

// Error is a failure that concerns one path.
type Error struct {
	Path string
	Err  error
}

func (e *Error) Error() string {
	const longest = 300 // an overlong path is not worth repeating in full
	path := e.Path
	if path == "" {
		path = "/"
	} else if len(path) > longest {
		path = path[:longest] + "..."
	}
	if e.Err == fs.ErrNotExist { //nolint:errorlint // only the bare error is reworded
		return fmt.Sprintf("%q not found", path)
	}
	return fmt.Sprintf("%q: %v", path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

var meanings = map[syscall.Errno]error{
	syscall.ENOENT:       fs.ErrNotExist,
	syscall.EEXIST:       fs.ErrExist,
	syscall.EISDIR:       ErrIsDir,
	syscall.ENOTDIR:      ErrNotDir,
	syscall.ENOTEMPTY:    ErrNotEmpty,
	syscall.ELOOP:        ErrLoop,
	syscall.ENAMETOOLONG: ErrTooLong,
}

// PathError says that err concerns path, unless err is nil or names a path
// already. An errno that callers act on is replaced by the error that means it,
// so that a missing file is not mistaken for a fault of the host.
func PathError(path string, err error) error {
	if err == nil {
		return nil
	}
	var named *Error
	if errors.As(err, &named) {
		return err
	}
	var errno syscall.Errno
	if errors.As(err, &errno) && meanings[errno] != nil {
		err = meanings[errno]
	}
	return &Error{path, err}
}
