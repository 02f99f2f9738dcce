package dir

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

func (w *writer) Mkdir(path string) error {
	return w.step(path, true, func(p place, there fs.FileInfo) error {
		switch {
		case there != nil && there.IsDir():
			return nil
		case there != nil:
			return fs.ErrExist
		}
		if err := w.makeWay(p, quota.Usage{Dirs: 1}, 0); err != nil {
			return err
		}
		return w.mkdir(p)
	})
}

// addName has create make path, which must be free.
func (w *writer) addName(path string, bytes int64, create func(place) error) error {
	return w.step(path, false, func(p place, there fs.FileInfo) error {
		if there != nil {
			return fs.ErrExist
		}
		if err := w.makeWay(p, quota.Usage{Bytes: bytes, Files: 1}, 0); err != nil {
			return err
		}
		if err := create(p); err != nil {
			return err
		}
		w.did(p, p.remove)
		return nil
	})
}

func (w *writer) Symlink(target, path string) error {
	return w.addName(path, int64(len(target)), func(p place) error { return w.root.Symlink(target, p.path) })
}

func (w *writer) Link(existing, path string) error {
	from, info, err := w.find(existing, false)
	switch {
	case err != nil:
		return err
	case info.Mode.IsDir():
		return volume.PathError(existing, volume.ErrIsDir)
	}
	return w.addName(path, 0, from.linkTo)
}

func (w *writer) Remove(path string, recursive bool) error {
	return w.step(path, false, func(p place, there fs.FileInfo) error {
		switch {
		case p.path == "":
			return volume.ErrRoot
		case there == nil:
			return fs.ErrNotExist
		case there.IsDir() && !recursive:
			if err := w.checkEmpty(p); err != nil {
				return err
			}
		}
		return w.setAside(p)
	})
}

func (w *writer) checkEmpty(folder place) error {
	names, err := w.list(folder)
	if len(names) > 0 {
		return volume.ErrNotEmpty
	}
	return err
}

func (w *writer) setAside(p place) error {
	kept, err := w.aside()
	if err != nil {
		return err
	}
	w.counted = false
	return w.move(p, kept, p)
}

// move renames onto a free name, and notes the change at p.
func (w *writer) move(from, to, p place) error {
	if err := from.moveTo(to); err != nil {
		return err
	}
	w.did(p, func() error { return to.moveTo(from) })
	return nil
}

// moveOver renames over a name that is never missing meanwhile, which takes a
// second link to what it had. It changes nothing if that link cannot be made.
func (w *writer) moveOver(from, to place) (moved bool, err error) {
	kept, err := w.aside()
	if err != nil || !w.site.hasSpare(quota.Usage{Files: 1}) || to.linkTo(kept) != nil {
		return false, err
	}
	if err := from.moveTo(to); err != nil {
		return false, err
	}
	w.did(to, func() error { return errors.Join(to.moveTo(from), kept.moveTo(to)) })
	return true, nil
}

func (w *writer) Rename(from, to string) error {
	source, info, err := w.find(from, false)
	if err != nil {
		return err
	}
	return w.step(to, false, func(p place, there fs.FileInfo) (err error) {
		w.changed[source.parent().path] = true
		switch {
		case source.path == "" || p.path == "":
			return volume.ErrRoot
		case there != nil && infoOf(there).Inode == info.Inode:
			return source.moveTo(p) // does nothing, unless only the case differs and the disk ignores case
		case info.Mode.IsDir() && strings.HasPrefix(p.path, source.path+"/"):
			return volume.ErrIntoItself
		case there == nil:
			if err := w.makeWay(p, quota.Usage{}, 0); err != nil {
				return err
			}
			return w.move(source, p, p)
		case there.IsDir() && !info.Mode.IsDir():
			return volume.ErrIsDir
		case there.IsDir():
			err = w.checkEmpty(p)
		case info.Mode.IsDir():
			return volume.ErrNotDir
		default:
			var moved bool
			w.counted = false
			if moved, err = w.moveOver(source, p); moved {
				return nil
			}
		}
		if err == nil {
			err = w.setAside(p)
		}
		if err != nil {
			return err
		}
		return w.move(source, p, p)
	})
}

func (w *writer) SetAttrs(path string, a volume.Attrs) error {
	p, info, err := w.find(path, false)
	if err != nil {
		return err
	}
	if len(a.Xattrs) > 0 {
		err = w.addXattrs(p, a.Xattrs)
	}
	if err == nil && a.Mode != nil && info.Mode.Type() != fs.ModeSymlink {
		if err = w.root.Chmod(p.name(), *a.Mode); err == nil {
			w.did(p, func() error { return w.root.Chmod(p.name(), info.Mode) })
		}
	}
	if err == nil && (!a.AccessTime.IsZero() || !a.ModTime.IsZero()) {
		if err = setTimes(p, a.AccessTime, a.ModTime); err == nil {
			w.did(p, func() error { return setTimes(p, time.Time{}, info.ModTime) })
		}
	}
	return volume.PathError(path, err)
}

func (w *writer) addXattrs(p place, xattrs map[string]string) error {
	before, err := p.xattrs()
	if err != nil {
		return err
	}
	w.did(p, func() error {
		return p.open(os.O_RDONLY, func(f *os.File) error {
			for name := range xattrs {
				_ = unix.Fremovexattr(int(f.Fd()), name) // it may not have been set
			}
			return setXattrs(f, before)
		})
	})
	return p.open(os.O_RDONLY, func(f *os.File) error { return setXattrs(f, xattrs) })
}

// setTimes leaves a zero time as it is. Unlike os.Root.Chtimes, it takes any year and follows no link.
func setTimes(p place, access, modified time.Time) error {
	return p.at(func(folder int, name string) error {
		var stat unix.Stat_t
		err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		times := []unix.Timespec{stat.Atim, stat.Mtim}
		for i, t := range []time.Time{access, modified} {
			if err == nil && !t.IsZero() {
				times[i], err = unix.TimeToTimespec(t)
			}
		}
		if err != nil {
			return err
		}
		return unix.UtimesNanoAt(folder, name, times, unix.AT_SYMLINK_NOFOLLOW)
	})
}
