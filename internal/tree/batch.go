package tree

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/store"
)

// A batch's weight is the bytes written plus rowWeight for each change and name.
const (
	rowWeight = 512
	// urgentWeight is worth sending while the writer is still writing.
	urgentWeight = 2 << 20
	// fullWeight makes writers wait. With one more batch being sent, it bounds memory and the journal.
	fullWeight = 16 << 20
)

// batch is the net effect of the changes since the last Cut.
type batch struct {
	base    store.Moment
	id      store.Token
	weight  int64
	since   time.Time // of its first change
	nodes   map[store.Ino]*node
	drops   []store.Ino
	entries map[entryKey]entryChange
	cuts    []store.ExtentKey
	// added has the keys of the unsaved extents, and of those since removed.
	added []store.ExtentKey
}

type entryKey struct {
	parent store.Ino
	name   string
}

type entryChange struct{ before, after store.Ino }

// unknown stands for what a name meant before a change, if it was never loaded.
const unknown store.Ino = -1

func (t *Tree) beginBatch(base store.Moment) {
	if t.opts.ReadOnly {
		return
	}
	t.open = batch{base: base, id: store.NewToken(), nodes: map[store.Ino]*node{}, entries: map[entryKey]entryChange{}}
	if t.journal != nil {
		t.journal.Begin(base, t.open.id)
	}
}

func (t *Tree) addWeight(weight int64) {
	before := t.open.weight
	if before == 0 {
		t.open.since = time.Now()
	}
	t.open.weight += weight
	t.written += weight
	t.charge()
	urgent := t.open.weight >= urgentWeight
	if t.unsaved != nil && (before == 0 || urgent && before < urgentWeight) {
		t.unsaved(urgent)
	}
}

// noteEntry is called before e is applied to dir.
func (b *batch) noteEntry(dir *node, e store.Entry) {
	key := entryKey{e.Parent, e.Name}
	change, seen := b.entries[key]
	if !seen {
		if child, known := dir.dir.get(e.Name); !known {
			change.before = unknown
		} else if child != nil {
			change.before = child.Ino
		}
	}
	if change.after = e.Ino; change.after == change.before {
		delete(b.entries, key)
	} else {
		b.entries[key] = change
	}
}

func (t *Tree) noteDrop(n *node) {
	delete(t.open.nodes, n.Ino)
	if n.stored {
		t.open.drops = append(t.open.drops, n.Ino)
		t.dropped[n.Ino] = t.open.base.Seq + 1
	}
}

// Cut is a batch on its way to the database. The caller adds its author and authority.
type Cut struct {
	store.Batch
	// Changes counts the tree's changes up to the last one in the batch.
	Changes uint64
	// Fragments says that Fragmented has something to report.
	Fragments bool
	Weight    int64
	since     time.Time
	blobs     map[store.Token][]byte
}

// Cut closes the open batch and returns it, or nil if nothing has changed. The
// one before it must have been Committed.
func (t *Tree) Cut() *Cut {
	c := t.cut()
	if c == nil {
		return nil
	}
	// Rows go in the order of their keys, which is kindest to the indexes.
	slices.SortFunc(c.Entries, compareEntries)
	for _, x := range c.Extents {
		if data, fresh := c.blobs[x.Blob]; fresh {
			c.Blocks = content.AppendBlocks(c.Blocks, x.Blob, data)
		}
	}
	return c
}

func (t *Tree) cut() *Cut {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := &t.open
	if b.weight == 0 {
		return nil
	}
	c := &Cut{Changes: t.changes, Weight: b.weight, since: b.since, blobs: map[store.Token][]byte{}, Batch: store.Batch{
		Namespace: t.id, Base: b.base, ID: b.id, Ledger: t.ledger, DropInodes: b.drops, DropExtents: b.cuts,
		Inodes: make([]store.Inode, 0, len(b.nodes)), Entries: make([]store.Entry, 0, len(b.entries)),
	}}
	for _, ino := range slices.Sorted(maps.Keys(b.nodes)) {
		n := b.nodes[ino]
		n.stored = true
		c.Inodes = append(c.Inodes, n.Inode)
	}
	t.cutExtents(c)
	for key, change := range b.entries {
		c.Entries = append(c.Entries, store.Entry{Parent: key.parent, Name: key.name, Ino: change.after})
	}
	t.sending, c.Fragments = c, len(t.fragmented) > 0
	t.beginBatch(c.Moment())
	t.wake()
	return c
}

// cutExtents moves the unsaved extents into c, making a blob of each fresh one.
func (t *Tree) cutExtents(c *Cut) {
	for n, x := range t.unsavedExtents {
		if x.fresh != nil {
			x.blob = content.NewBlob()
			c.blobs[x.blob] = x.fresh
		}
		x.fresh, x.unsaved = nil, false
		c.Extents = append(c.Extents, x.row(n.Ino))
		t.notePiece(n, x)
	}
}

// Moment is the commit that c becomes.
func (c *Cut) Moment() store.Moment { return store.Moment{Seq: c.Base.Seq + 1, Commit: c.ID} }

// Committed says that the database has c, whose blocks must not be used again.
func (t *Tree) Committed(c *Cut) {
	// The kernel keeps the whole pages of what was written, and reads back the
	// partial ones. Bulk writes have those only at their end.
	var keep []store.Block
	for _, b := range c.Blocks {
		if size := len(c.blobs[b.Blob]); size < store.MaxBlob/2 || int(b.Index+1)*store.BlockSize >= size {
			b.Data = bytes.Clone(b.Data) // or one block would keep its whole blob in memory
			keep = append(keep, b)
		}
	}
	t.reader.Add(keep)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.base, t.sending = c.Moment(), nil
	t.charge()
	for _, data := range c.blobs {
		content.Recycle(data)
	}
	t.pruneDropped()
}

func compareEntries(a, b store.Entry) int {
	if a.Parent != b.Parent {
		return cmp.Compare(a.Parent, b.Parent)
	}
	return cmp.Compare(a.Name, b.Name)
}

// IsUnsaved reports whether an inode has changes that are not yet committed.
func (t *Tree) IsUnsaved(ino store.Ino) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open.nodes[ino] != nil || t.sending == nil {
		return t.open.nodes[ino] != nil
	}
	_, sending := slices.BinarySearchFunc(t.sending.Inodes, ino, func(i store.Inode, ino store.Ino) int { return cmp.Compare(i.Ino, ino) })
	return sending
}
