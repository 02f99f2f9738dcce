package dir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

type reader struct {
	ctx    context.Context
	site   site
	root   *os.Root
	xattrs bool
	// hidden is what an Update keeps aside. It is nil in a View.
	hidden map[place]bool
}

// resolve follows links by the rules that every volume has. os.Root then only
// has to guard against a link that another program makes meanwhile.
func (r *reader) resolve(path string, followLast bool) (place, error) {
	if err := r.ctx.Err(); err != nil {
		return place{}, err
	}
	parts, err := volume.Resolve(path, followLast, func(parts []string) (int, string, error) { return probe(r.root, parts) })
	return place{r.root, strings.Join(parts, "/")}, err
}

func probe(root *os.Root, parts []string) (folders int, target string, err error) {
	if len(parts) == 0 {
		return 0, "", nil
	}
	found, err := root.Lstat(parts[0])
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, "", nil
	case err != nil:
		return 0, "", err
	case found.Mode().Type() == fs.ModeSymlink:
		target, err = root.Readlink(parts[0])
		return 0, target, err
	case !found.IsDir():
		return 0, "", nil
	case len(parts) == 1:
		return 1, "", nil
	}
	below, err := root.OpenRoot(parts[0])
	if err != nil {
		return 0, "", err
	}
	defer below.Close()
	folders, target, err = probe(below, parts[1:])
	return folders + 1, target, err
}

func infoOf(found fs.FileInfo) volume.Info {
	stat := found.Sys().(*syscall.Stat_t)
	info := volume.Info{Mode: found.Mode(), ModTime: found.ModTime(), Inode: stat.Ino, Links: int(stat.Nlink)}
	if !found.IsDir() {
		info.Size = found.Size()
	}
	return info
}

// describe returns all that is known of p, under the name path.
func (r *reader) describe(p place, path string) (volume.Info, error) {
	found, err := p.root.Lstat(p.name())
	if err != nil {
		return volume.Info{}, err
	}
	info := infoOf(found)
	info.Path = path
	if info.Version, err = r.site.version(p.getXattr); err != nil {
		return info, err
	}
	if info.Mode.Type() == fs.ModeSymlink {
		info.Target, err = p.root.Readlink(p.name())
	} else if r.xattrs {
		info.Xattrs, err = p.xattrs()
	}
	return info, err
}

func (r *reader) find(path string, followLast bool) (p place, info volume.Info, err error) {
	if p, err = r.resolve(path, followLast); err == nil {
		info, err = r.describe(p, path)
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = fs.ErrNotExist // nothing is below a file
	}
	return p, info, volume.PathError(path, err)
}

func (r *reader) Stat(path string) (volume.Info, error) {
	_, info, err := r.find(path, true)
	return info, err
}

func (r *reader) Lstat(path string) (volume.Info, error) {
	_, info, err := r.find(path, false)
	return info, err
}

func (r *reader) Walk(dir string, depth int, visit func(volume.Info) error) error {
	p, info, err := r.find(dir, true)
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() {
		return volume.PathError(dir, volume.ErrNotDir)
	}
	if err := r.walk(p, dir, depth, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// walk passes over what another program removes meanwhile.
func (r *reader) walk(folder place, path string, depth int, visit func(volume.Info) error) error {
	if depth == 0 {
		return nil
	}
	names, err := r.list(folder)
	var inside *os.Root // spares each name a descent from the top
	if err == nil && len(names) > 0 {
		inside, err = folder.root.OpenRoot(folder.name())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if inside == nil {
		return volume.PathError(path, err)
	}
	defer inside.Close()
	for _, name := range names {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		p, path := place{inside, name}, volume.Join(path, name)
		info, err := r.describe(p, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return volume.PathError(path, err)
		}
		if err = visit(info); err == nil && info.Mode.IsDir() {
			err = r.walk(p, path, depth-1, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// list returns a folder's names, sorted.
func (r *reader) list(folder place) (names []string, err error) {
	err = folder.open(os.O_RDONLY, func(f *os.File) (err error) {
		names, err = f.Readdirnames(0)
		return err
	})
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return r.hidden[place{folder.root, volume.Join(folder.path, name)}] }), err
}

func checkRegular(mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return volume.ErrIsDir
	case !mode.IsRegular():
		return volume.ErrNotRegular
	}
	return nil
}

func (r *reader) Open(path string) (volume.File, volume.Info, error) {
	p, info, err := r.find(path, true)
	if err == nil {
		err = checkRegular(info.Mode)
	}
	if err != nil {
		return nil, info, volume.PathError(path, err)
	}
	f, err := r.root.OpenFile(p.name(), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, info, volume.PathError(path, err)
	}
	// Another program may have replaced it since. The version stays the earlier
	// one, so that a write which expects it fails instead of losing that change.
	opened, err := f.Stat()
	if err != nil {
		return nil, info, volume.PathError(path, errors.Join(err, f.Close()))
	}
	info.Size = opened.Size()
	return file{io.NewSectionReader(f, 0, info.Size), f}, info, nil
}

// file leaves out what is appended after it was opened.
type file struct {
	content io.ReaderAt
	io.Closer
}

func (f file) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.content.ReadAt(p, off)
	return n, explainLoss(err)
}

func (r *reader) Prefetch([]volume.Info) {}

// Hold lets writers in: a directory has only one state, and they must not wait for a slow reader.
func (r *reader) Hold() error {
	if r.hidden == nil {
		r.site.unlock()
	}
	return nil
}

func (r *reader) Usage() (quota.Usage, quota.Limits, error) { return r.site.usage() }
