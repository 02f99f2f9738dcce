package namespace

import (
	"errors"
	"fmt"
)

// WriteOption sets a condition that a write must meet.
type WriteOption func(*conditions)

type conditions struct {
	version, size *int64
	noClobber     bool
	test          func(*Reader) error
}

// IfVersion requires the file to be at this version (*VersionError). A missing file is at none.
func IfVersion(version int64) WriteOption { return func(c *conditions) { c.version = &version } }

// NoClobber requires that nothing is at the path yet (ErrExists).
func NoClobber() WriteOption { return func(c *conditions) { c.noClobber = true } }

// ExpectSize requires content of exactly this length (ErrWrongSize), which catches input that was cut off.
func ExpectSize(size int64) WriteOption { return func(c *conditions) { c.size = &size } }

// Provided requires that test returns nil, on the state that the write is about to change.
func Provided(test func(*Reader) error) WriteOption { return func(c *conditions) { c.test = test } }

func conditionsOf(options []WriteOption) (c conditions) {
	for _, set := range options {
		set(&c)
	}
	return c
}

func (w *Writer) check(path string, content Content, c conditions) error {
	switch {
	case c.size == nil || content.Size() == *c.size:
	case content.Size() > *c.size:
		return fmt.Errorf("%w: it has more than %d bytes", ErrWrongSize, *c.size)
	default:
		return fmt.Errorf("%w: it ended after %d of %d bytes", ErrWrongSize, content.Size(), *c.size)
	}
	if c.test != nil {
		if err := c.test(&w.Reader); err != nil {
			return err
		}
	}
	if c.noClobber {
		switch there, err := w.to.Lstat(path); {
		case err == nil && there.Mode.IsDir():
			return errFolderExists
		case err == nil:
			return ErrExists
		case !errors.Is(err, ErrNotFound):
			return err
		}
	}
	if c.version != nil {
		return w.CheckVersion(path, *c.version)
	}
	return nil
}

// CheckVersion returns a *VersionError unless the file is at this version. It
// makes any step of an Update conditional.
func (r *Reader) CheckVersion(path string, version int64) error {
	root, err := r.vol.Stat("")
	if err != nil {
		return err
	}
	if root.Version == 0 {
		return errorOf(ErrUnsupported, "versions are unsupported in a plain folder: they need Postgres or SQLite")
	}
	info, err := r.Stat(path)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if err != nil || info.Version != version {
		return &VersionError{Expected: version, Actual: info.Version}
	}
	return nil
}
