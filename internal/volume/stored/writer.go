package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

const (
	newFolder = store.TypeDir | 0o755
	newFile   = store.TypeRegular | 0o644
	newLink   = store.TypeSymlink | 0o777
)

type writer struct {
	reader
	// spools are those whose content has been used.
	spools []*spool
}

// Hold has nothing to do: a change whose state is collected is made again.
func (w *writer) Hold() error { return nil }

func owned(mode uint32, target string) tree.Spec {
	return tree.Spec{Mode: mode, UID: store.WorkspaceOwner, GID: store.WorkspaceOwner, Target: target}
}

// parent returns the folder of a place, which it makes if need be, and the place's name in it.
func (w *writer) parent(p place) (dir store.Ino, name string, err error) {
	if len(p.parts) == 0 {
		return 0, "", volume.ErrRoot
	}
	above, name := p.last, p.parts[len(p.parts)-1]
	if len(p.missing) == 0 {
		above, _, err = w.visit.Follow(w.ctx, p.parts[:len(p.parts)-1])
	}
	for i := 0; i < len(p.missing)-1 && err == nil; i++ {
		above, err = w.visit.Make(w.ctx, above.Ino, p.missing[i], owned(newFolder, ""))
	}
	return above.Ino, name, err
}

func (w *writer) make(p place, spec tree.Spec) (store.Inode, error) {
	dir, name, err := w.parent(p)
	if err != nil {
		return store.Inode{}, err
	}
	return w.visit.Make(w.ctx, dir, name, spec)
}

func (w *writer) Put(path string, c volume.Content) error {
	return w.write(path, c, func(ino store.Ino, with tree.Content) error { return w.visit.Replace(w.ctx, ino, with) })
}

func (w *writer) Append(path string, c volume.Content) error {
	return w.write(path, c, func(ino store.Ino, with tree.Content) error {
		// Every append adds an extent. Compact does nothing until enough have gathered.
		if err := w.visit.Compact(w.ctx, ino); err != nil {
			return err
		}
		return w.visit.Extend(w.ctx, ino, with)
	})
}

// Splice implements volume.Splicer.
func (w *writer) Splice(path string, from, to int64, data []byte) (done bool, err error) {
	p, err := w.existing(path, true)
	if err == nil {
		done, err = w.visit.ReplacePart(w.ctx, p.last.Ino, from, to, data)
	}
	return done, volume.PathError(path, err)
}

// write calls edit on the regular file that path leads to, which it makes if need be.
func (w *writer) write(path string, c volume.Content, edit func(store.Ino, tree.Content) error) error {
	with, err := w.contentOf(c)
	if err != nil {
		return err
	}
	p, err := w.locate(path, true)
	if err == nil && len(p.missing) > 0 {
		p.last, err = w.make(p, owned(newFile, ""))
	}
	if err == nil {
		err = needRegular(&p.last)
	}
	if err == nil {
		err = edit(p.last.Ino, with)
	}
	return volume.PathError(path, err)
}

func (w *writer) contentOf(c volume.Content) (tree.Content, error) {
	switch c := c.(type) {
	case volume.Bytes:
		return tree.Content{Data: c}, nil
	case *spooled:
		if slices.Contains(w.spools, c.spool) {
			return c.content, nil
		}
		w.spools = append(w.spools, c.spool)
		return c.content, c.spool.finish(w.visit.ID())
	}
	return tree.Content{}, errors.New("the content comes from another kind of volume")
}

// nameStages tells the commit which staged content it takes over.
func (w *writer) nameStages() error {
	if len(w.spools) == 0 {
		return nil
	}
	used := w.visit.UnsavedBlobs()
	for _, s := range w.spools {
		stages, err := s.stagesOf(used)
		if err != nil {
			return err
		}
		w.visit.Stages = append(w.visit.Stages, stages...)
	}
	return nil
}

func (w *writer) Mkdir(path string) error {
	p, err := w.locate(path, true)
	switch {
	case err != nil:
	case len(p.missing) > 0:
		_, err = w.make(p, owned(newFolder, ""))
	case !p.last.IsDir():
		err = fs.ErrExist
	}
	return volume.PathError(path, err)
}

func (w *writer) Symlink(target, path string) error {
	p, err := w.locate(path, false)
	if err == nil {
		_, err = w.make(p, owned(newLink, target))
	}
	return volume.PathError(path, err)
}

// destination returns the folder, made if need be, and the name for a new name of something.
func (w *writer) destination(path string) (dir store.Ino, name string, err error) {
	p, err := w.locate(path, false)
	if err != nil {
		return 0, "", err
	}
	return w.parent(p)
}

func (w *writer) Link(existing, path string) error {
	from, err := w.existing(existing, false)
	if err != nil {
		return err
	}
	if from.last.IsDir() {
		return volume.PathError(existing, volume.ErrIsDir)
	}
	dir, name, err := w.destination(path)
	if err == nil {
		_, err = w.visit.Link(w.ctx, from.last.Ino, dir, name)
	}
	return volume.PathError(path, err)
}

func (w *writer) SetAttrs(path string, a volume.Attrs) error {
	p, err := w.existing(path, false)
	if err != nil {
		return err
	}
	attrs := tree.Attrs{Atime: timeIfSet(a.AccessTime), Mtime: timeIfSet(a.ModTime)}
	if a.Mode != nil && !p.last.IsSymlink() {
		attrs.Mode = new(volume.Permissions(*a.Mode))
	}
	_, err = w.visit.SetAttrs(w.ctx, p.last.Ino, attrs)
	for _, name := range slices.Sorted(maps.Keys(a.Xattrs)) {
		if err != nil {
			break
		}
		if name == "" || len(name) > volume.MaxName || strings.Contains(name, "\x00") {
			err = fmt.Errorf("%.300q cannot be the name of an extended attribute", name)
		} else if err = w.visit.SetXattr(w.ctx, p.last.Ino, name, a.Xattrs[name], tree.XattrSet); errors.Is(err, syscall.ENOSPC) {
			err = errors.New("its extended attributes are too large")
		}
	}
	return volume.PathError(path, err)
}

func timeIfSet(t time.Time) *store.Time {
	if t.IsZero() {
		return nil
	}
	return new(store.TimeOf(t))
}

// entry returns what path itself is, with its folder and its name there.
func (w *writer) entry(path string) (inode store.Inode, dir store.Ino, name string, err error) {
	p, err := w.existing(path, false)
	if err == nil {
		dir, name, err = w.parent(p)
	}
	return p.last, dir, name, volume.PathError(path, err)
}

func (w *writer) Rename(from, to string) error {
	_, fromDir, fromName, err := w.entry(from)
	if err != nil {
		return err
	}
	toDir, toName, err := w.destination(to)
	if err == nil {
		err = w.visit.Rename(w.ctx, fromDir, fromName, toDir, toName, tree.Overwrite)
	}
	if errors.Is(err, syscall.EINVAL) {
		err = volume.ErrIntoItself
	}
	return volume.PathError(to, err)
}

func (w *writer) Remove(path string, recursive bool) error {
	inode, dir, name, err := w.entry(path)
	if err == nil && recursive && inode.IsDir() {
		if err = w.visit.LoadBelow(w.ctx, inode.Ino, volume.AnyDepth); err == nil {
			err = w.empty(inode.Ino)
		}
	}
	if err == nil {
		err = w.visit.Remove(w.ctx, dir, name, inode.IsDir())
	}
	return volume.PathError(path, err)
}

func (w *writer) empty(dir store.Ino) error {
	infos, err := w.list("", dir)
	for i := 0; i < len(infos) && err == nil; i++ {
		info := &infos[i]
		if info.Mode.IsDir() {
			err = w.empty(store.Ino(info.Inode))
		}
		if err == nil {
			err = w.visit.Remove(w.ctx, dir, info.Path, info.Mode.IsDir())
		}
	}
	return err
}

// AsOne has the quota admit the net effect of steps.
func (w *writer) AsOne(steps func() error) error { return w.visit.AsOne(steps) }
