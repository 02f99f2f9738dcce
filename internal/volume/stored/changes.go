package stored

import (
	"context"
	"io/fs"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// Difference is a path at which two commits differ. Before or After is nil where it does not exist.
type Difference struct {
	Path          string
	Before, After *volume.Info
}

// state is what stands at some of a commit's paths.
type state map[string]*volume.Info

// Changes returns, in no order, where commit to differs from commit from, or from
// nothing if that is 0. A folder does not count as changed by what it holds.
func (v Volume) Changes(ctx context.Context, id store.ID, from, to int64) ([]Difference, error) {
	before, after := state{}, state{}
	var err error
	if from == 0 {
		err = v.addBelow(ctx, after, to, []string{""})
	} else {
		err = v.addChanged(ctx, id, before, after, from, to)
	}
	if err != nil {
		return nil, err
	}
	var differences []Difference
	for path, old := range before {
		if now := after[path]; now == nil || differ(old, now) {
			differences = append(differences, Difference{path, old, now})
		}
	}
	for path, now := range after {
		if before[path] == nil {
			differences = append(differences, Difference{path, nil, now})
		}
	}
	return differences, nil
}

func differ(a, b *volume.Info) bool {
	if a.Mode != b.Mode || !maps.Equal(a.Xattrs, b.Xattrs) {
		return true
	}
	return !a.Mode.IsDir() && (a.Version != b.Version || !a.ModTime.Equal(b.ModTime))
}

func (v Volume) addChanged(ctx context.Context, id store.ID, before, after state, from, to int64) error {
	rows, err := v.DB.Store.Load(ctx, store.Query{ID: id, Since: from, AsOf: to})
	if err != nil {
		return err
	}
	if err := v.addInodes(ctx, before, id, from, rows.Before.Inodes); err != nil {
		return err
	}
	if err := v.addInodes(ctx, after, id, to, rows.Inodes); err != nil {
		return err
	}
	// What is inside a folder that moved has other paths, and no new rows.
	folders := map[uint64]string{}
	for path, info := range before {
		if info.Mode.IsDir() {
			folders[info.Inode] = path
		}
	}
	var left, arrived []string
	for path, info := range after {
		if old, existed := folders[info.Inode]; existed && old != path {
			left, arrived = append(left, old), append(arrived, path)
		}
	}
	if err := v.addBelow(ctx, before, from, left); err != nil {
		return err
	}
	return v.addBelow(ctx, after, to, arrived)
}

// addInodes adds every path that the inodes had at a commit.
func (v Volume) addInodes(ctx context.Context, s state, id store.ID, seq int64, inodes []store.Inode) error {
	q := store.Query{ID: id, AsOf: seq}
	for i := range inodes {
		if inodes[i].Ino != store.Root {
			q.Ancestry = append(q.Ancestry, inodes[i].Ino)
		}
	}
	if len(q.Ancestry) == 0 {
		return nil
	}
	rows, err := v.DB.Store.Load(ctx, q)
	if err != nil {
		return err
	}
	names := map[store.Ino][]store.Entry{}
	for _, e := range rows.Entries {
		names[e.Ino] = append(names[e.Ino], e)
	}
	for i := range inodes {
		for _, e := range names[inodes[i].Ino] {
			path := e.Name
			for above := names[e.Parent]; len(above) > 0; above = names[above[0].Parent] {
				path = above[0].Name + "/" + path
			}
			s[path] = new(infoOf(path, &inodes[i]))
		}
	}
	return nil
}

// addBelow adds all that the folders held at a commit.
func (v Volume) addBelow(ctx context.Context, s state, seq int64, dirs []string) error {
	if len(dirs) == 0 {
		return nil
	}
	v.At = seq
	return v.View(ctx, volume.Hint{Path: dirs[0]}, func(r volume.Reader) (err error) {
		for i := 0; i < len(dirs) && err == nil; i++ {
			err = r.Walk(dirs[i], volume.AnyDepth, func(info volume.Info) error {
				s[info.Path] = &info
				if slices.Contains(dirs, info.Path) {
					return fs.SkipDir // it has its own turn
				}
				return nil
			})
		}
		return err
	})
}
