package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/pkg/xattr"

	"github.com/fsmount/fsmount/namespace"
)

// folderScan is one pass over a folder. It follows no link.
type folderScan struct {
	exclude []fs.FileInfo
	visit   func(entry) error
	// firstNames are those of the files that have several, by device and inode.
	firstNames map[[2]uint64]string
}

func folderSource(dir string, exclude []string) source {
	return source{listed: true, scan: func(visit func(entry) error) error {
		s := folderScan{visit: visit, firstNames: map[[2]uint64]string{}}
		for _, name := range exclude {
			if info, err := os.Stat(name); err == nil {
				s.exclude = append(s.exclude, info)
			}
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		return s.folder(root, "")
	}}
}

// folder visits what is in root, and closes it.
func (s folderScan) folder(root *os.Root, at string) error {
	defer root.Close()
	children, err := fs.ReadDir(root.FS(), ".")
	for i := 0; i < len(children) && err == nil; i++ {
		err = s.child(root, children[i].Name(), path.Join(at, children[i].Name()))
	}
	return err
}

func (s folderScan) child(root *os.Root, name, at string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return &namespace.PathError{Path: at, Err: err}
	}
	if slices.ContainsFunc(s.exclude, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	e := entry{FileInfo: namespace.FileInfo{Path: at, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()}}
	switch e.Kind() {
	case "symlink":
		e.Target, err = root.Readlink(name)
	case "file", "dir":
		var f *os.File
		if f, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			defer f.Close()
			e.open = func() (io.ReadCloser, error) { return io.NopCloser(f), nil }
			e.Xattrs, err = readXattrs(f)
		}
	}
	if err != nil {
		return &namespace.PathError{Path: at, Err: err}
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 && (e.Kind() == "file" || e.Kind() == "symlink") {
		id := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // narrower on macOS
		if e.sameAs = s.firstNames[id]; e.sameAs == "" {
			s.firstNames[id] = at
		}
	}
	if err := s.visit(e); err != nil || !info.IsDir() {
		return err
	}
	below, err := root.OpenRoot(name)
	if err != nil {
		return &namespace.PathError{Path: at, Err: err}
	}
	return s.folder(below, at)
}

func readXattrs(f *os.File) (found map[string]string, err error) {
	names, err := xattr.FList(f)
	if names = slices.DeleteFunc(names, func(name string) bool { return !isStored(name) }); len(names) == 0 {
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, nil
		}
		return nil, err
	}
	found = map[string]string{}
	for _, name := range names {
		value, err := xattr.FGet(f, name)
		if err != nil {
			return nil, err
		}
		found[name] = string(value)
	}
	return found, nil
}
