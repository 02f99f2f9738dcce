package namespace

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// Errors that callers can tell apart. A quota's refusal is a *quota.Error.
var (
	// ErrNotFound is for a missing namespace, file or journal.
	ErrNotFound = fs.ErrNotExist
	// ErrExists is for a name that is taken.
	ErrExists = fs.ErrExist
	// ErrOwned matches every *OwnedError.
	ErrOwned = session.ErrOwned
	// ErrLost means that a mount no longer owns its namespace.
	ErrLost = session.ErrLost
	// ErrBadURL is for a database's URL that cannot be understood.
	ErrBadURL = errors.New("bad database URL")
	// ErrBadPath is for a path that is malformed or leads out of the namespace.
	ErrBadPath = volume.ErrBadPath
	// ErrVersionConflict matches every *VersionError.
	ErrVersionConflict = errors.New("version conflict")
	// ErrNoNamespace is the ErrNotFound of a namespace, rather than of a file in it.
	ErrNoNamespace = volume.ErrNoNamespace
	// ErrUnsupported is for what a backend cannot do, such as versions in a plain folder.
	ErrUnsupported = errors.ErrUnsupported
	// ErrReadOnly is for a change through a read-only handle.
	ErrReadOnly = errors.New("the namespace is open only for reading")
	// ErrGone is for a cursor or a past commit that is no longer retained.
	ErrGone = store.ErrGone
)

// Errors for arguments and input that are refused.
var (
	ErrBadRange   = errors.New("bad line range")
	ErrBadPattern = errors.New("bad pattern")
	ErrBadRecord  = errors.New("bad record")
	ErrBadJSON    = errors.New("bad JSON")
	ErrWrongSize  = errors.New("the input is not of the expected size")
)

// The particular kinds of ErrBadPath.
var (
	ErrEscapes    = volume.ErrEscapes
	ErrLoop       = volume.ErrLoop
	ErrTooLong    = volume.ErrTooLong
	ErrRoot       = volume.ErrRoot
	ErrIntoItself = volume.ErrIntoItself
)

// Errors for a path at which the wrong kind of thing stands.
var (
	ErrIsDir      = volume.ErrIsDir
	ErrNotDir     = volume.ErrNotDir
	ErrNotEmpty   = volume.ErrNotEmpty
	ErrNotRegular = volume.ErrNotRegular
)

// errFolderExists is an ErrExists that overwriting would not cure.
var errFolderExists = fmt.Errorf("%w, and %w", ErrExists, ErrIsDir)

// PathError names the path that an error concerns.
type PathError = volume.Error

// VersionError says that a file is not at the version that a write expected.
type VersionError struct {
	Expected int64
	// Actual is 0 if the file does not exist.
	Actual int64
}

func (e *VersionError) Error() string {
	if e.Actual == 0 {
		return fmt.Sprintf("version conflict: expected %d, but the file does not exist", e.Expected)
	}
	return fmt.Sprintf("version conflict: expected %d, but it is at %d: read it again, and retry", e.Expected, e.Actual)
}

// Is makes errors.Is(err, ErrVersionConflict) hold.
func (e *VersionError) Is(target error) bool { return target == ErrVersionConflict }

// OwnedError names the mount that is in the way.
type OwnedError = session.OwnedError

// kindError is an error of one of the kinds above, in its own words.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

func errorOf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

func isMissingFile(err error) bool {
	path, ok := errors.AsType[*PathError](err)
	return ok && errors.Is(path, ErrNotFound)
}

// explain turns what the store said of the namespace into an error of this package.
func (n *Namespace) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNotFound), errors.Is(err, ErrNoNamespace):
		return errorOf(ErrNoNamespace, "namespace %q not found in %s", n.name, n.db)
	case isMissingFile(err):
		return fmt.Errorf("%w in namespace %q of %s", err, n.name, n.db)
	case errors.Is(err, store.ErrExists):
		return errorOf(ErrExists, "namespace %q already exists in %s", n.name, n.db)
	case errors.Is(err, ErrOwned):
		return fmt.Errorf("namespace %q is %w", n.name, err)
	}
	return err
}
