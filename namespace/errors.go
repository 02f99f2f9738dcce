package namespace

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/fsmount/fsmount/internal/session"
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
	ErrBadPath = errors.New("bad path")
	// ErrVersionConflict means that a file does not have the expected version.
	ErrVersionConflict = errors.New("version conflict")
)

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

// explain turns what the store said of the namespace into an error of this package.
func (n *Namespace) explain(err error) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return errorOf(ErrNotFound, "namespace %q not found in %s", n.name, n.db)
	case errors.Is(err, store.ErrExists):
		return errorOf(ErrExists, "namespace %q already exists in %s", n.name, n.db)
	case errors.Is(err, ErrOwned):
		return fmt.Errorf("namespace %q is %w", n.name, err)
	}
	return err
}
