package namespace

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fsmount/fsmount/internal/volume"
)

// Writer changes a namespace inside an Update, and reads it as changed so far.
// Each step that makes a name also makes its missing folders. A step that fails
// may be half done, so return its error, which undoes the whole Update.
type Writer struct {
	Reader
	to volume.Writer
}

// step calls do with a path that has been checked.
func step(path string, do func(string) error) error {
	path, err := volume.Clean(path)
	if err != nil {
		return err
	}
	return do(path)
}

// belowRoot is step for a path that may not be the root.
func belowRoot(path string, do func(string) error) error {
	return step(path, func(path string) error {
		if path == "" {
			return volume.PathError(path, ErrRoot)
		}
		return do(path)
	})
}

// atFile is step for a file's path. A final slash asks for a folder, and must not make a file of that name.
func atFile(path string, do func(string) error) error {
	return step(path, func(clean string) error {
		if clean != "" && strings.HasSuffix(path, "/") {
			return volume.PathError(path, fmt.Errorf("%w: it ends in a slash: give the whole path, with the file's name", ErrBadPath))
		}
		return do(clean)
	})
}

// Put makes a file hold c. An existing file keeps its mode and its other names,
// and needs room only for its growth.
func (w *Writer) Put(path string, c Content, options ...WriteOption) error {
	return atFile(path, func(path string) error {
		if err := w.check(path, c, conditionsOf(options)); err != nil {
			return volume.PathError(path, err)
		}
		return w.to.Put(path, c)
	})
}

// Append adds c to the end of a file, which it makes if need be.
func (w *Writer) Append(path string, c Content) error {
	return atFile(path, func(path string) error { return w.to.Append(path, c) })
}

// Mkdir makes a folder. It is fine if one is there, and ErrExists if anything else is.
func (w *Writer) Mkdir(path string) error { return step(path, w.to.Mkdir) }

// Symlink makes a symbolic link. Any target can be stored, but only one that stays inside is followed.
func (w *Writer) Symlink(target, path string) error {
	return belowRoot(path, func(path string) error {
		if err := checkTarget(target); err != nil {
			return volume.PathError(path, err)
		}
		return w.to.Symlink(target, path)
	})
}

func checkTarget(target string) error {
	switch {
	case target == "" || IsBinary([]byte(target)):
		return fmt.Errorf("%w: a link's target may not be empty or have a NUL", ErrBadPath)
	case len(target) > volume.MaxPath:
		return ErrTooLong
	}
	return nil
}

// Link makes path another name of an existing file.
func (w *Writer) Link(existing, path string) error {
	return step(existing, func(existing string) error {
		return belowRoot(path, func(path string) error { return w.to.Link(existing, path) })
	})
}

// SetAttrs sets the mode, times and extended attributes of a path itself.
func (w *Writer) SetAttrs(path string, a Attrs) error {
	return step(path, func(path string) error { return w.to.SetAttrs(path, a) })
}

// Move gives a file, link or folder the path to. Something already there is
// ErrExists, unless overwrite is set; even then, a folder can replace only an empty one.
func (w *Writer) Move(from, to string, overwrite bool) error {
	return belowRoot(from, func(from string) error {
		return belowRoot(to, func(cleanTo string) error {
			moved, err := w.to.Lstat(from)
			if err != nil {
				return err
			}
			if moved.Mode.IsDir() {
				return w.move(moved, cleanTo, overwrite)
			}
			return atFile(to, func(to string) error { return w.move(moved, to, overwrite) })
		})
	})
}

func (w *Writer) move(moved FileInfo, to string, overwrite bool) error {
	from := moved.Path
	if from == to {
		return nil
	}
	replaced, err := w.to.Lstat(to)
	switch {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return err
	case !overwrite && replaced.Mode.IsDir() && !moved.Mode.IsDir():
		return volume.PathError(to, errFolderExists)
	case !overwrite:
		return volume.PathError(to, ErrExists)
	case replaced.Inode == moved.Inode && moved.Links > 1 && !moved.Mode.IsDir():
		// rename(2) does nothing to two names of one file. Through a link to a
		// folder they may even be the same name, which must then stay.
		if err := w.to.Remove(from, false); err != nil {
			return err
		}
		_, err := w.to.Lstat(to)
		return notFoundAs(err, volume.PathError(to, ErrExists))
	}
	return w.to.Rename(from, to)
}

// notFoundAs returns instead if err is ErrNotFound, and otherwise err.
func notFoundAs(err, instead error) error {
	if errors.Is(err, ErrNotFound) {
		return instead
	}
	return err
}

// Remove removes a file or a link. A folder is ErrIsDir unless recursive is set.
func (w *Writer) Remove(path string, recursive bool) error {
	return belowRoot(path, func(path string) error {
		info, err := w.to.Lstat(path)
		if err != nil {
			return err
		}
		if info.Mode.IsDir() && !recursive {
			return volume.PathError(path, ErrIsDir)
		}
		return w.to.Remove(path, recursive)
	})
}
