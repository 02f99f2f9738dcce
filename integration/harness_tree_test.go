package integration

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// file is all that can be seen of one name.
type file struct {
	unix.Stat_t
	content string // or a symbolic link's target
	xattrs  map[string]string
	// firstName is the first path in the tree with the same inode.
	firstName string
}

// tree holds the files under a folder, by relative path. The folder itself is ".".
type tree map[string]file

func readTree(t *testing.T, dir string) tree {
	t.Helper()
	files, names := tree{}, map[uint64]string{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		f, err := readFile(path)
		if err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
		f.firstName = cmp.Or(names[f.Ino], name)
		files[name], names[f.Ino] = f, f.firstName
		return nil
	}))
	return files
}

func readFile(path string) (f file, err error) {
	if err := unix.Lstat(path, &f.Stat_t); err != nil {
		return f, err
	}
	switch f.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		var data []byte
		data, err = os.ReadFile(path)
		f.content = string(data)
	case unix.S_IFLNK:
		f.content, err = os.Readlink(path)
	}
	if err != nil {
		return f, err
	}
	f.xattrs, err = readXattrs(path)
	return f, err
}

func readXattrs(path string) (map[string]string, error) {
	size, err := unix.Llistxattr(path, nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, 64<<10)
	if size, err = unix.Llistxattr(path, buf); err != nil {
		return nil, err
	}
	xattrs := map[string]string{}
	for name := range strings.SplitSeq(string(buf[:size]), "\x00") {
		if strings.HasPrefix(name, "user.") {
			if size, err = unix.Lgetxattr(path, name, buf); err != nil {
				return nil, err
			}
			xattrs[name] = string(buf[:size])
		}
	}
	return xattrs, nil
}

func (f file) isDir() bool { return f.Mode&unix.S_IFMT == unix.S_IFDIR }

// portable describes what a faithful copy on another file system shares with f, times aside.
func (f file) portable() string {
	size := f.Size
	if f.isDir() {
		size = 0
	}
	return fmt.Sprintf("mode %o owner %d:%d links %d as %q device %d size %d content %.6x xattrs %q",
		f.Mode, f.Uid, f.Gid, f.Nlink, f.firstName, f.Rdev, size, sha256.Sum256([]byte(f.content)), f.xattrs)
}

// dated adds the time of modification.
func (f file) dated() string { return fmt.Sprint(f.portable(), " modified ", f.Mtim) }

// exact describes everything that must survive a remount.
func (f file) exact() string {
	return fmt.Sprintf("%s inode %d blocks %d times %v %v %v", f.portable(), f.Ino, f.Blocks, f.Atim, f.Mtim, f.Ctim)
}

// sameTree requires two trees to agree in what describe shows.
func sameTree(t *testing.T, got, want tree, describe func(file) string) {
	t.Helper()
	show := func(files tree, name string) string {
		if f, ok := files[name]; ok {
			return describe(f)
		}
		return "nothing"
	}
	all := maps.Clone(got)
	maps.Copy(all, want)
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if g, w := show(got, name), show(want, name); g != w {
			differences = append(differences, fmt.Sprintf("%q:\n   got %.400s\n  want %.400s", name, g, w))
		}
	}
	if n := len(differences); n > 0 {
		t.Fatalf("%d paths differ:\n%s", n, strings.Join(differences[:min(n, 5)], "\n"))
	}
}

// recount adds up what a quota counts.
func (files tree) recount() (u usage) {
	for name, f := range files {
		if !f.isDir() {
			u.Files++
		}
		if f.firstName != name {
			continue
		}
		u.Bytes += int64(len(f.content))
		for key, value := range f.xattrs {
			u.Bytes += int64(len(key) + len(value))
		}
	}
	return u
}

func (m *mount) tree() tree {
	m.t.Helper()
	return readTree(m.t, m.dir)
}

// remountUnchanged remounts, and requires that every file, and the usage, is as it was.
func (m *mount) remountUnchanged(flags ...string) *mount {
	m.t.Helper()
	before := m.tree()
	m.stop()
	equal(m.t, "usage", m.host.usage(m.ns), before.recount())
	m = m.restart(flags...)
	sameTree(m.t, m.tree(), before, file.exact)
	return m
}

// noise returns bytes that do not compress, the same for the same key.
func noise(key uint64, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, key))).Read(data)
	return string(data)
}
