package tree

import (
	"cmp"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// merge adds what the tree does not know yet. What it knows is never older than the rows.
func (t *Tree) merge(q store.Query, rows *store.Rows) {
	t.reader.Add(rows.Blocks)
	extents := extentsByInode(rows.Extents)
	entries := rows.Entries
	for i := range rows.Inodes {
		inode := &rows.Inodes[i]
		n := t.nodes[inode.Ino]
		if n == nil {
			if t.dropped[inode.Ino] != 0 {
				continue
			}
			n = t.adopt(inode)
		}
		// A large file comes with all of its extents or with none.
		if !n.hasExtents && (inode.Size <= store.SmallFile || inode.Allocated == 0 || len(extents[n.Ino]) > 0) {
			n.setExtents(extents[n.Ino])
		}
	}
	if len(q.Ancestry) > 0 {
		for _, e := range entries {
			if n := t.nodes[e.Ino]; n != nil && n.parent == 0 {
				n.parent = e.Parent
			}
		}
		return
	}
	t.mergeEntries(entries)
	t.noteAbsent(q.From, q.Path, entries)
	for _, ino := range q.Dirs {
		if n := t.nodes[ino]; n != nil {
			n.dir.complete = true
		}
	}
	for i := 0; q.All && i < len(rows.Inodes); i++ {
		if n := t.nodes[rows.Inodes[i].Ino]; n != nil && n.dir != nil {
			n.dir.complete = true
		}
	}
}

func (t *Tree) adopt(inode *store.Inode) *node {
	n := newNode(inode)
	n.stored = true
	t.nodes[n.Ino] = n
	t.noteLinks(n)
	return n
}

func (t *Tree) mergeEntries(entries []store.Entry) {
	// Sorted listings are the same on every database, and read-ahead follows them.
	slices.SortFunc(entries, compareEntries)
	for _, e := range entries {
		if dir, child := t.nodes[e.Parent], t.nodes[e.Ino]; dir != nil && child != nil {
			if _, known := dir.dir.get(e.Name); !known {
				dir.setChild(e.Name, child)
			}
		}
	}
}

// noteAbsent records the name at which the database stopped following a path.
func (t *Tree) noteAbsent(from store.Ino, path []string, found []store.Entry) {
	for _, name := range path {
		i := slices.IndexFunc(found, func(e store.Entry) bool { return e.Parent == from && e.Name == name })
		if i >= 0 {
			from = found[i].Ino
			continue
		}
		if n := t.nodes[from]; n != nil && n.dir != nil {
			if _, known := n.dir.get(name); !known {
				n.setChild(name, nil)
			}
		}
		return
	}
}

func extentsByInode(extents []store.Extent) map[store.Ino][]store.Extent {
	slices.SortFunc(extents, func(a, b store.Extent) int { return cmp.Or(cmp.Compare(a.Ino, b.Ino), cmp.Compare(a.Off, b.Off)) })
	extents = slices.Compact(extents)
	byInode := map[store.Ino][]store.Extent{}
	for start, i := 0, 1; i <= len(extents); i++ {
		if i == len(extents) || extents[i].Ino != extents[start].Ino {
			byInode[extents[start].Ino], start = extents[start:i], i
		}
	}
	return byInode
}
