package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/pkg/xattr"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/namespace"
)

// folderSink writes only through an os.Root, and only to files that it has
// just made, so no link in the namespace or in the target can lead it elsewhere.
type folderSink struct {
	root   *os.Root
	result *Result
	// folders get their modes and times last.
	folders []namespace.FileInfo
}

func (s *folderSink) add(info namespace.FileInfo, sameAs string, fill func(io.Writer) error) error {
	there, err := s.root.Lstat(info.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case there.IsDir() && !info.Mode.IsDir():
		return namespace.ErrIsDir
	case there.IsDir():
		s.folders = append(s.folders, info)
		return s.root.Chmod(info.Path, there.Mode()|0o700)
	default:
		if err := s.root.Remove(info.Path); err != nil {
			return err
		}
	}
	switch {
	case sameAs != "":
		return s.root.Link(sameAs, info.Path)
	case info.Mode.IsDir():
		s.folders = append(s.folders, info)
		return s.root.Mkdir(info.Path, 0o700)
	case info.Mode.IsRegular():
		err = s.describe(info, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fill)
	default:
		err = s.root.Symlink(info.Target, info.Path)
	}
	if err != nil {
		return err
	}
	return s.setTime(info)
}

// describe opens a file or folder, fills it, and gives it its attributes and mode.
func (s *folderSink) describe(info namespace.FileInfo, flags int, fill func(io.Writer) error) (err error) {
	f, err := s.root.OpenFile(info.Path, flags, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := fill(f); err != nil {
		return err
	}
	for name, value := range info.Xattrs {
		if err := xattr.FSet(f, name, []byte(value)); err != nil {
			s.result.warn("%q lacks the attribute %q: %v", info.Path, name, errors.Unwrap(err))
		}
	}
	// The file now belongs to whoever exports, and must not lend their rights.
	if rights := fs.ModeSetuid | fs.ModeSetgid; info.Mode.IsRegular() && info.Mode&rights != 0 {
		info.Mode &^= rights
		s.result.warn("%q is no longer setuid or setgid", info.Path)
	}
	return f.Chmod(info.Mode)
}

// setTime takes any year and follows no link, unlike os.Root.Chtimes.
func (s *folderSink) setTime(info namespace.FileInfo) error {
	modified, err := unix.TimeToTimespec(info.ModTime)
	if err != nil {
		return err
	}
	folder, err := s.root.Open(path.Dir(info.Path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.UtimesNanoAt(int(folder.Fd()), path.Base(info.Path), []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (s *folderSink) finish() error {
	for _, info := range slices.Backward(s.folders) {
		if err := errors.Join(s.describe(info, os.O_RDONLY, func(io.Writer) error { return nil }), s.setTime(info)); err != nil {
			return err
		}
	}
	return nil
}
