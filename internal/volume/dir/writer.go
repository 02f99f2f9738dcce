package dir

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

type writer struct {
	*reader
	undo    []func() error
	changed map[string]bool // folders
	backups spool

	// used and limits hold while counted is set.
	counted bool
	used    quota.Usage
	limits  quota.Limits
}

// did notes a step that was made at p.
func (w *writer) did(p place, undo func() error) {
	w.changed[p.parent().path] = true
	w.undo = append(w.undo, undo)
}

// rollBack keeps what is aside if a step cannot be undone, since it may be the only copy.
func (w *writer) rollBack(cause error) error {
	for _, undo := range slices.Backward(w.undo) {
		if err := undo(); err != nil {
			return fmt.Errorf("%w; and it could not be undone: %v", cause, err) //nolint:errorlint // callers act on the cause
		}
	}
	_ = w.discard() // the cause matters more
	return cause
}

func (w *writer) commit() error {
	return errors.Join(w.discard(), w.site.save(w.changed))
}

func (w *writer) discard() (err error) {
	for p := range w.hidden {
		err = errors.Join(err, p.removeAll())
	}
	return err
}

// aside returns a free place, which is cleared when the Update ends.
func (w *writer) aside() (place, error) {
	p, err := w.site.aside()
	if err == nil {
		w.hidden[p] = true
	}
	return p, err
}

// admit charges some growth, of which a file's from size to newSize may be part.
func (w *writer) admit(growth quota.Usage, size, newSize int64) (err error) {
	if !w.counted {
		if w.used, w.limits, err = w.site.usage(); err != nil {
			return err
		}
		w.counted = true
	}
	if err := w.limits.AdmitFile(size, newSize); err != nil {
		return err
	}
	if err := w.limits.Admit(w.used, growth); err != nil {
		if !w.site.reclaim(w.hidden) {
			return err
		}
		w.counted = false
		return w.admit(growth, size, newSize)
	}
	w.used = w.used.Plus(growth)
	return nil
}

// step resolves path for do, and gives it what is there or else nil.
func (w *writer) step(path string, followLast bool, do func(p place, there fs.FileInfo) error) error {
	p, err := w.resolve(path, followLast)
	if err != nil {
		return volume.PathError(path, err)
	}
	there, err := w.root.Lstat(p.name())
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = do(p, there)
	}
	return volume.PathError(path, err)
}

// makeWay admits a new name at p, which is fileSize long if it is a file, and makes its folders.
func (w *writer) makeWay(p place, growth quota.Usage, fileSize int64) error {
	parts := volume.Split(p.parent().path)
	folders, _, err := probe(w.root, parts)
	if err != nil {
		return err
	}
	if growth.Dirs += int64(len(parts) - folders); growth != (quota.Usage{}) {
		if err := w.admit(growth, 0, fileSize); err != nil {
			return err
		}
	}
	folder := place{w.root, ""}
	for i, part := range parts {
		if folder.path = volume.Join(folder.path, part); i >= folders {
			if err := w.mkdir(folder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) mkdir(p place) error {
	if err := w.root.Mkdir(p.path, 0o755); err != nil {
		if there, _ := w.root.Lstat(p.path); there != nil && there.IsDir() {
			return nil // another program has just made it
		}
		return err
	}
	w.did(p, p.remove)
	return w.root.Chmod(p.path, 0o755) // whatever the umask
}
