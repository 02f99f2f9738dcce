package tree

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// Stale is what the kernel may have cached that another writer has changed.
type Stale struct {
	// Entries have no Ino.
	Entries []store.Entry
	// Attrs have only new attributes. Data have new content, or are directories with new names.
	Attrs, Data []store.Ino
	// Grown have new content too, but are not in Data. If there are any, call Unveil.
	Grown []Growth
	// Moved has the new paths of directories.
	Moved []string
	// Reloaded says that the tree's commit was no longer there to compare with.
	Reloaded bool
}

// Add takes in what a later CatchUp has found.
func (s *Stale) Add(more Stale) {
	s.Entries, s.Attrs, s.Data = append(s.Entries, more.Entries...), append(s.Attrs, more.Attrs...), append(s.Data, more.Data...)
	s.Grown, s.Moved = append(s.Grown, more.Grown...), append(s.Moved, more.Moved...)
}

// CatchUp brings in what others have committed. No change of the tree's own may
// be unsaved or be made meanwhile.
func (t *Tree) CatchUp(ctx context.Context) (Stale, store.Head, error) {
	t.awaitRepeatedLoads(ctx)
	base := t.Stats().Base
	rows, err := t.opts.Source.Load(ctx, store.Query{ID: t.id, Since: base.Seq, SinceCommit: base.Commit})
	// An erasure since base has taken rows that the difference should have listed.
	if errors.Is(err, store.ErrGone) || err == nil && rows.Head.Moment != base && rows.Head.Erased > base.Seq {
		return t.reload(ctx)
	}
	if err != nil {
		return Stale{}, store.Head{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.erased = rows.Head.Erased; rows.Head.Moment == base {
		return Stale{}, rows.Head, nil
	}
	return t.advance(rows), rows.Head, nil
}

// reload is CatchUp for a tree whose commit is no longer there to compare with.
func (t *Tree) reload(ctx context.Context) (Stale, store.Head, error) {
	rows, err := t.opts.Source.Load(ctx, store.Query{ID: t.id, All: true})
	if err != nil {
		return Stale{}, store.Head{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.nodes {
		rows.Before.Inodes = append(rows.Before.Inodes, n.Inode)
		n.Version = 0 // after going back in time, one number may have stood for two contents
		if n.dir == nil {
			continue
		}
		for name := range n.dir.byName {
			rows.Before.Entries = append(rows.Before.Entries, store.Entry{Parent: n.Ino, Name: name})
		}
	}
	// Every orphan now looks as if another mount had just changed it.
	for _, n := range t.orphans {
		if _, departed := t.departed[n.Ino]; !departed && !n.foreign {
			defer func() { n.foreign = false }()
		}
	}
	stale := t.advance(rows)
	stale.Reloaded = true
	return stale, rows.Head, nil
}

// advance applies the difference that rows describe.
func (t *Tree) advance(rows *store.Rows) (stale Stale) {
	extents := extentsByInode(rows.Extents)
	alive := make(map[store.Ino]bool, len(rows.Inodes))
	for i := range rows.Inodes {
		inode := &rows.Inodes[i]
		alive[inode.Ino] = true
		n := t.nodes[inode.Ino]
		if n == nil || n.Mode&store.TypeMask != inode.Mode&store.TypeMask {
			n = t.adopt(inode)
		} else {
			t.refresh(n, inode, &stale)
		}
		n.foreign = t.gate.away && n.Nlink == 0
		n.setExtents(extents[n.Ino])
		n.hasExtents = n.Size <= store.SmallFile || n.extents.Len() > 0
	}

	stale.Moved = t.movedDirs(rows.Entries)

	// Each name is set once, to its final meaning, so that one that was replaced keeps its place.
	names := map[entryKey]store.Ino{}
	for _, e := range rows.Before.Entries {
		names[entryKey{e.Parent, e.Name}] = 0
	}
	for _, e := range rows.Entries {
		names[entryKey{e.Parent, e.Name}] = e.Ino
		t.nodes[e.Ino].parent = e.Parent
	}
	for key, ino := range names {
		if dir := t.nodes[key.parent]; dir != nil && dir.dir != nil && dir.dir.complete {
			before, _ := dir.dir.get(key.name)
			dir.setChild(key.name, t.nodes[ino])
			lost := before != nil && before.isCached() && ino != before.Ino
			if lost {
				before.unnamed, before.doubt = true, nil
			}
			// A kernel that caches no names can be misled only about directories, which it remembers as removed.
			if lost && ino != 0 && (!t.opts.Shared || before.IsDir() || t.nodes[ino].IsDir()) {
				dir.dir.byName[key.name].replaced = true
			}
			if dir.isCached() && (lost || !t.opts.Shared) {
				stale.Entries = append(stale.Entries, store.Entry{Parent: key.parent, Name: key.name})
			}
		}
	}

	for _, inode := range rows.Before.Inodes {
		if n := t.nodes[inode.Ino]; n != nil && !alive[n.Ino] {
			t.depart(n, &stale)
		}
	}
	t.generation++
	t.erased = rows.Head.Erased
	t.base, t.ledger = rows.Head.Moment, rows.Head.Ledger
	t.beginBatch(t.base)
	return stale
}

// movedDirs returns the paths that new entries give to directories which the kernel knows by others.
func (t *Tree) movedDirs(entries []store.Entry) (paths []string) {
	fresh := map[store.Ino]store.Entry{}
	for _, e := range entries {
		if t.nodes[e.Ino].IsDir() && e != t.entryOf(e.Ino) {
			fresh[e.Ino] = e
		}
	}
	for ino := range fresh {
		if !t.nodes[ino].isCached() {
			continue
		}
		var names []string
		for ino != store.Root && ino != 0 && len(names) <= len(t.nodes) {
			e := cmp.Or(fresh[ino], t.entryOf(ino))
			names, ino = append(names, e.Name), e.Parent
		}
		if slices.Reverse(names); ino == store.Root {
			paths = append(paths, path.Join(names...))
		}
	}
	return paths
}

// entryOf returns the name that a directory has in memory, if it has one.
func (t *Tree) entryOf(ino store.Ino) store.Entry {
	if n := t.nodes[ino]; n != nil && n.cookie != 0 && t.nodes[n.parent] != nil {
		if rest := t.nodes[n.parent].dir.after(n.cookie - 1); len(rest) > 0 && rest[0].node == n {
			return store.Entry{Parent: n.parent, Name: rest[0].name, Ino: ino}
		}
	}
	return store.Entry{}
}

func (n *node) isCached() bool { return n.refs > 0 || n.Ino == store.Root }

func (t *Tree) refresh(n *node, inode *store.Inode, stale *Stale) {
	switch {
	case !n.isCached():
	case n.IsRegular() && inode.Size > n.Size && t.settle != nil && !t.gate.resting: // only a kernel caches pages
		stale.Grown = append(stale.Grown, Growth{n.Ino, inode.Size})
		if !t.gate.grown {
			t.gate.grown = true
			t.gate.drawVeil()
		}
	case n.IsDir() || n.Version != inode.Version:
		stale.Data = append(stale.Data, n.Ino)
	default:
		stale.Attrs = append(stale.Attrs, n.Ino)
	}
	n.resized = n.resized || n.Size != inode.Size
	n.Inode = *inode
	delete(t.departed, n.Ino)
	t.noteLinks(n)
}

// Cached returns everything that the kernel may be holding.
func (t *Tree) Cached() (stale Stale) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.nodes {
		if n.isCached() {
			stale.Data = append(stale.Data, n.Ino)
		}
	}
	return stale
}
