package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// perQuery bounds the inodes that one query names.
const perQuery = 4096

// side is what differs in one of two moments.
type side struct {
	seq int64
	// paths has every path at which the other moment has another row, or none.
	paths map[string]*store.Inode
	// extents has those of the files that loadExtents was asked for, by offset.
	extents map[store.Ino][]store.Extent
}

// delta is the difference between two moments, row for row.
type delta struct{ from, to *side }

// delta compares two retained commits, in either order.
func (p *Past) delta(ctx context.Context, from, to int64) (delta, error) {
	if from > to {
		d, err := p.delta(ctx, to, from)
		return delta{d.to, d.from}, err
	}
	rows, err := p.load(ctx, store.Query{AsOf: to, Since: from})
	if err != nil {
		return delta{}, err
	}
	// A commit that changes a name also writes its inode, so the inodes tell all.
	var d delta
	if d.from, err = p.locate(ctx, from, rows.Before.Inodes); err != nil {
		return d, err
	}
	if d.to, err = p.locate(ctx, to, rows.Inodes); err != nil {
		return d, err
	}
	return d, p.expandMoved(ctx, d)
}

// locate finds the paths that inodes had at a commit.
func (p *Past) locate(ctx context.Context, seq int64, inodes []store.Inode) (*side, error) {
	names := map[store.Ino][]store.Entry{}
	seen := map[store.Entry]bool{}
	for some := range slices.Chunk(inodes, perQuery) {
		q := store.Query{AsOf: seq}
		for i := range some {
			q.Ancestry = append(q.Ancestry, some[i].Ino)
		}
		rows, err := p.load(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, e := range rows.Entries {
			if !seen[e] {
				seen[e], names[e.Ino] = true, append(names[e.Ino], e)
			}
		}
	}

	known := map[store.Ino][]string{store.Root: {""}}
	var pathsOf func(store.Ino) []string
	pathsOf = func(ino store.Ino) []string {
		if _, found := known[ino]; !found {
			known[ino] = nil // ends a cycle in damaged data
			for _, e := range names[ino] {
				for _, dir := range pathsOf(e.Parent) {
					known[ino] = append(known[ino], volume.Join(dir, e.Name))
				}
			}
		}
		return known[ino]
	}
	s := &side{seq: seq, paths: map[string]*store.Inode{}, extents: map[store.Ino][]store.Extent{}}
	for i := range inodes {
		for _, path := range pathsOf(inodes[i].Ino) {
			s.paths[path] = &inodes[i]
		}
	}
	return s, nil
}

// expandMoved adds what moved only because a directory above it did.
func (p *Past) expandMoved(ctx context.Context, d delta) error {
	type move struct{ from, to string }
	before, moved := d.from.byInode(), map[store.Ino]move{}
	for path, inode := range d.to.paths {
		if was := before[inode.Ino]; inode.IsDir() && len(was) > 0 && was[0] != path {
			moved[inode.Ino] = move{was[0], path}
		}
	}
	for queue := slices.Collect(maps.Keys(moved)); len(queue) > 0; {
		count := min(len(queue), perQuery)
		rows, err := p.load(ctx, store.Query{AsOf: d.to.seq, Dirs: queue[:count]})
		if err != nil {
			return err
		}
		queue = queue[count:]
		inodes := map[store.Ino]*store.Inode{}
		for i := range rows.Inodes {
			inodes[rows.Inodes[i].Ino] = &rows.Inodes[i]
		}
		for _, e := range rows.Entries {
			m := move{volume.Join(moved[e.Parent].from, e.Name), volume.Join(moved[e.Parent].to, e.Name)}
			if d.to.paths[m.to] != nil {
				continue // it has changed itself, and so has been located
			}
			inode := inodes[e.Ino]
			d.from.paths[m.from], d.to.paths[m.to] = inode, inode
			if inode.IsDir() {
				moved[e.Ino], queue = m, append(queue, e.Ino)
			}
		}
	}
	return nil
}

// byInode returns each inode's paths, sorted.
func (s *side) byInode() map[store.Ino][]string {
	names := map[store.Ino][]string{}
	for _, path := range slices.Sorted(maps.Keys(s.paths)) {
		names[s.paths[path].Ino] = append(names[s.paths[path].Ino], path)
	}
	return names
}

// sortedPaths returns the paths of both sides. A directory comes before what it holds.
func (d delta) sortedPaths() []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(d.from.paths)), maps.Keys(d.to.paths))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// loadExtents fills s.extents for the regular files at these paths.
func (p *Past) loadExtents(ctx context.Context, s *side, paths []string) error {
	var wanted []store.Ino
	for _, path := range paths {
		if inode := s.paths[path]; inode != nil && inode.Allocated > 0 {
			if _, asked := s.extents[inode.Ino]; !asked {
				s.extents[inode.Ino], wanted = nil, append(wanted, inode.Ino)
			}
		}
	}
	for some := range slices.Chunk(wanted, perQuery) {
		rows, err := p.load(ctx, store.Query{AsOf: s.seq, Inodes: some})
		if err != nil {
			return err
		}
		slices.SortFunc(rows.Extents, func(a, b store.Extent) int { return cmp.Compare(a.Off, b.Off) })
		for _, x := range rows.Extents {
			s.extents[x.Ino] = append(s.extents[x.Ino], x)
		}
	}
	return nil
}

func sameKind(a, b *store.Inode) bool { return a.Mode&store.TypeMask == b.Mode&store.TypeMask }

// sameVersion holds for two rows of one file whose content has not been touched in between.
func sameVersion(a, b *store.Inode) bool { return a.Ino == b.Ino && a.Version == b.Version }

// sameStorage holds if a file of d.from and one of d.to are made of the same stored pieces.
func (d delta) sameStorage(from, to *store.Inode) bool {
	return sameVersion(from, to) || from.Size == to.Size &&
		slices.EqualFunc(d.from.extents[from.Ino], d.to.extents[to.Ino], func(a, b store.Extent) bool {
			a.Ino = b.Ino
			return a == b
		})
}
