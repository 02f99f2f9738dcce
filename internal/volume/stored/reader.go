package stored

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

type reader struct {
	ctx   context.Context
	db    *session.DB
	visit *session.Visit

	mu   sync.Mutex // guards the rest
	open map[*file]bool
	// release ends a Hold, and end the tree's life.
	release, end func()
}

// place is where a path leads.
type place struct {
	// last is the deepest inode on the way, and missing the names below it that do not exist.
	last    store.Inode
	missing []string
	parts   []string
}

func (r *reader) locate(path string, followLast bool) (p place, err error) {
	var found int
	p.parts, err = volume.Resolve(path, followLast, func(parts []string) (folders int, target string, err error) {
		if p.last, found, err = r.visit.Follow(r.ctx, parts); p.last.IsDir() {
			return found, "", err
		}
		return found - 1, p.last.Target, err
	})
	if err == nil {
		p.missing = p.parts[found:]
	}
	return p, err
}

// existing is locate for a path that must exist.
func (r *reader) existing(path string, followLast bool) (place, error) {
	p, err := r.locate(path, followLast)
	if err == nil && len(p.missing) > 0 {
		err = fs.ErrNotExist
	}
	return p, volume.PathError(path, err)
}

func (r *reader) stat(path string, followLast bool) (volume.Info, error) {
	p, err := r.existing(path, followLast)
	if err != nil {
		return volume.Info{}, err
	}
	return infoOf(path, &p.last), nil
}

func (r *reader) Stat(path string) (volume.Info, error)  { return r.stat(path, true) }
func (r *reader) Lstat(path string) (volume.Info, error) { return r.stat(path, false) }

func (r *reader) Walk(dir string, depth int, visit func(volume.Info) error) error {
	p, err := r.existing(dir, true)
	if err != nil {
		return err
	}
	if !p.last.IsDir() {
		return volume.PathError(dir, volume.ErrNotDir)
	}
	if err := r.visit.LoadBelow(r.ctx, p.last.Ino, depth); err != nil {
		return err
	}
	if err := r.walk(dir, p.last.Ino, depth, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

func (r *reader) walk(dir string, ino store.Ino, depth int, visit func(volume.Info) error) error {
	if err := r.ctx.Err(); err != nil || depth == 0 {
		return err
	}
	infos, err := r.list(dir, ino)
	for i := 0; i < len(infos) && err == nil; i++ {
		info := &infos[i]
		if err = visit(*info); errors.Is(err, fs.SkipDir) {
			err = nil
		} else if err == nil && info.Mode.IsDir() {
			err = r.walk(info.Path, store.Ino(info.Inode), depth-1, visit)
		}
	}
	return err
}

// list returns what a directory holds, by name.
func (r *reader) list(dir string, ino store.Ino) (infos []volume.Info, err error) {
	const afterDots = 2
	err = r.visit.List(r.ctx, ino, afterDots, false, func(l tree.Listed) bool {
		infos = append(infos, infoOf(volume.Join(dir, l.Name), l.Inode))
		return true
	})
	slices.SortFunc(infos, func(a, b volume.Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, err
}

func (r *reader) Prefetch(files []volume.Info) {
	inos := make([]store.Ino, len(files))
	for i := range files {
		inos[i] = store.Ino(files[i].Inode)
	}
	r.visit.PrefetchFiles(inos)
}

func (r *reader) Usage() (quota.Usage, quota.Limits, error) {
	stats := r.visit.Stats()
	if stats.Base.Seq == r.visit.Head.Seq {
		return stats.Usage, stats.Limits, nil
	}
	// The ledger is always the newest.
	commits, err := r.db.Store.Commits(r.ctx, r.visit.ID(), stats.Base.Seq, 1)
	if err == nil && (len(commits) == 0 || commits[0].Seq != stats.Base.Seq) {
		err = store.ErrGone
	}
	if err != nil {
		return quota.Usage{}, quota.Limits{}, err
	}
	return commits[0].Usage, stats.Limits, nil
}

func infoOf(path string, inode *store.Inode) volume.Info {
	info := volume.Info{
		Path: path, Mode: volume.FileMode(inode.Mode), Size: inode.Size, ModTime: inode.Mtime.Std(), Version: inode.Version,
		Target: inode.Target, Inode: uint64(inode.Ino), Links: int(inode.Nlink),
	}
	if inode.IsDir() {
		info.Size = 0
	}
	if inode.Xattrs != "" {
		info.Xattrs = maps.Collect(inode.Xattrs.All())
	}
	return info
}
