package namespace

import (
	"context"
	"fmt"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/internal/volume/stored"
)

type (
	// FileInfo describes a file, folder or link.
	FileInfo = volume.Info
	// Attrs are attributes to set. Those left zero stay as they are.
	Attrs = volume.Attrs
	// Hint names the path that a View or Update will use first, which saves a
	// query, and says whether extended attributes are wanted.
	Hint = volume.Hint
	// Content is bytes for a file: Bytes, or what a Spool returned.
	Content = volume.Content
	// Bytes is Content in memory.
	Bytes = volume.Bytes
	// Spool holds content outside memory until an Update uses it.
	Spool = volume.Spool
)

// AnyDepth makes a walk or a listing go all the way down.
const AnyDepth = volume.AnyDepth

// CleanPath returns a path as results spell it, or says why it is refused.
func CleanPath(path string) (string, error) { return volume.Clean(path) }

// ReadOnly returns a handle on the same namespace that refuses every change with ErrReadOnly.
func (n *Namespace) ReadOnly() *Namespace {
	handle := *n
	handle.readOnly = true
	return &handle
}

// At returns a read-only handle whose files are those of a past commit, such as
// a Change's Cursor. Its reads fail with ErrGone if that is not retained.
func (n *Namespace) At(commit int64) (*Namespace, error) {
	if err := n.db.needDatabase("history"); err != nil {
		return nil, err
	}
	if commit < 1 {
		return nil, fmt.Errorf("%w: commits are numbered from 1", ErrGone)
	}
	handle := n.ReadOnly()
	handle.vol = stored.Volume{DB: n.db.sessions, Name: n.name.stored, At: commit}
	return handle, nil
}

func (n *Namespace) writable() error {
	switch {
	case n.readOnly:
		return ErrReadOnly
	case n.name.IsZero():
		return fmt.Errorf("%w: it is empty", ErrBadName)
	}
	return nil
}

// View calls read on one consistent state of the namespace. If that state is
// collected meanwhile, read is called again, unless it has called Reader.Hold.
func (n *Namespace) View(ctx context.Context, hint Hint, read func(*Reader) error) (err error) {
	if hint.Path, err = volume.Clean(hint.Path); err != nil {
		return err
	}
	return n.explain(n.vol.View(ctx, hint, func(r volume.Reader) error { return read(&Reader{ctx, r}) }))
}

// Update makes all of change's steps at once or, if it returns an error, none.
// It creates the namespace if need be. change may be called several times, and
// other writers wait for it: take in slow or large input first, with a Spool.
func (n *Namespace) Update(ctx context.Context, hint Hint, change func(*Writer) error) (err error) {
	if err := n.writable(); err != nil {
		return err
	}
	if hint.Path, err = volume.Clean(hint.Path); err != nil {
		return err
	}
	return n.explain(n.vol.Update(ctx, hint, func(w volume.Writer) error { return change(&Writer{Reader{ctx, w}, w}) }))
}

// Spool starts to take in content for one Update, within the quota. The hint may
// name the file that will be replaced. Close it after that Update, whatever its outcome.
func (n *Namespace) Spool(ctx context.Context, hint Hint) (s Spool, err error) {
	if err := n.writable(); err != nil {
		return nil, err
	}
	if hint.Path, err = volume.Clean(hint.Path); err != nil {
		return nil, err
	}
	s, err = n.vol.Spool(ctx, hint)
	return s, n.explain(err)
}

// view is View for a callback with a result.
func view[T any](ctx context.Context, n *Namespace, hint Hint, read func(*Reader) (T, error)) (T, error) {
	var result, none T
	err := n.View(ctx, hint, func(r *Reader) (err error) {
		result, err = read(r)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// edit is Update for a change to the file at hint.Path, which it then describes.
func (n *Namespace) edit(ctx context.Context, hint Hint, change func(*Writer) error) (info FileInfo, err error) {
	err = n.Update(ctx, hint, func(w *Writer) (err error) {
		if err = change(w); err == nil {
			info, err = w.Stat(hint.Path)
		}
		return err
	})
	if err != nil {
		return FileInfo{}, err
	}
	return info, nil
}
