package dir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// place is a path, with no symbolic link among its folders, under a root.
type place struct {
	root *os.Root
	path string
}

// name is the path as os.Root takes it.
func (p place) name() string { return cmp.Or(p.path, ".") }

func (p place) parent() place {
	folder, _ := path.Split(p.path)
	return place{p.root, strings.TrimSuffix(folder, "/")}
}

// open opens p for the time of use. It does not wait for a FIFO's other end.
func (p place) open(flags int, use func(*os.File) error) error {
	f, err := p.root.OpenFile(p.name(), flags|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

// at lends p to a system call that os.Root does not offer.
func (p place) at(call func(folder int, name string) error) error {
	return p.parent().open(os.O_RDONLY, func(f *os.File) error { return call(int(f.Fd()), path.Base(p.name())) })
}

// moveTo and linkTo also work between two roots.
func (p place) moveTo(to place) error { return p.between(to, unix.Renameat) }

func (p place) linkTo(to place) error {
	return p.between(to, func(from int, old string, to int, name string) error { return unix.Linkat(from, old, to, name, 0) })
}

func (p place) between(to place, call func(int, string, int, string) error) error {
	return p.at(func(from int, old string) error {
		return to.at(func(to int, name string) error { return call(from, old, to, name) })
	})
}

func (p place) remove() error { return p.root.Remove(p.name()) }

// removeAll also removes folders that have been made read-only.
func (p place) removeAll() error {
	if err := p.root.RemoveAll(p.name()); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = fs.WalkDir(p.root.FS(), p.name(), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = p.root.Chmod(name, 0o700) // the second try reports what is left
		}
		return nil
	})
	return p.root.RemoveAll(p.name())
}

// xattrGetter reads an extended attribute of one file.
type xattrGetter func(name string, into []byte) (int, error)

// getXattr goes by the host's path, since a link or a socket cannot be opened.
func (p place) getXattr(name string, into []byte) (int, error) {
	return unix.Lgetxattr(filepath.Join(p.root.Name(), p.path), name, into)
}

// xattrs returns those of the class "user".
func (p place) xattrs() (found map[string]string, err error) {
	buf := make([]byte, 64<<10) // Linux's limit on the list, and on a value
	n, err := unix.Llistxattr(filepath.Join(p.root.Name(), p.path), buf)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if !strings.HasPrefix(name, "user.") {
			continue
		}
		if n, err = p.getXattr(name, buf); err != nil {
			return nil, err
		}
		if found == nil {
			found = map[string]string{}
		}
		found[name] = string(buf[:n])
	}
	return found, nil
}

func setXattrs(f *os.File, xattrs map[string]string) error {
	for name, value := range xattrs {
		if err := unix.Fsetxattr(int(f.Fd()), name, []byte(value), 0); err != nil {
			return err
		}
	}
	return nil
}
