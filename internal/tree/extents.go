package tree

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/store"
)

// extent is a run of a file's bytes: part of a blob, or fresh ones that no Cut has taken yet.
type extent struct {
	off       int64
	len, skip int32
	blob      store.Token
	fresh     []byte
	// unsaved says that the open batch must add its row.
	unsaved bool
}

func (x *extent) end() int64 { return x.off + int64(x.len) }

func (x *extent) row(ino store.Ino) store.Extent {
	return store.Extent{Ino: ino, Off: x.off, Len: x.len, Skip: x.skip, Blob: x.blob}
}

func extentOf(row store.Extent) *extent {
	return &extent{off: row.Off, len: row.Len, skip: row.Skip, blob: row.Blob}
}

// clip returns the part of x between two offsets that overlap it.
func (x *extent) clip(from, to int64) extent {
	from, to = max(from, x.off), min(to, x.end())
	part := extent{off: from, len: int32(to - from), blob: x.blob}
	if start := int32(from - x.off); x.fresh != nil {
		part.fresh = x.fresh[start : start+part.len : start+part.len]
	} else {
		part.skip = x.skip + start
	}
	return part
}

func (n *node) setExtents(rows []store.Extent) {
	n.extents, n.hasExtents = btree.Map[int64, *extent]{}, true
	for _, row := range rows {
		n.extents.Load(row.Off, extentOf(row))
	}
}

// atOrBefore returns the last extent that starts at or before an offset, or nil.
func (n *node) atOrBefore(off int64) (last *extent) {
	n.extents.Descend(off, func(_ int64, x *extent) bool {
		last = x
		return false
	})
	return last
}

// overlapping yields, in order, the extents with bytes between two offsets.
func (n *node) overlapping(from, to int64) iter.Seq[*extent] {
	return func(yield func(*extent) bool) {
		start := from
		if x := n.atOrBefore(from); x != nil && x.end() > from {
			start = x.off
		}
		n.extents.Ascend(start, func(_ int64, x *extent) bool { return from < to && x.off < to && yield(x) })
	}
}

// firstFrom returns the first extent with bytes at or after an offset, or nil.
func (n *node) firstFrom(off int64) *extent {
	for x := range n.overlapping(off, math.MaxInt64) {
		return x
	}
	return nil
}

// covered counts the bytes between two offsets that are not holes.
func (n *node) covered(from, to int64) (count int64) {
	for x := range n.overlapping(from, to) {
		count += min(to, x.end()) - max(from, x.off)
	}
	return count
}

func (t *Tree) splice(n *node, s *Splice) {
	t.noteSplice(n)
	end := s.Off + s.Len
	if x := n.atOrBefore(s.Off); x != nil && x.fresh != nil && end <= x.end() && int64(len(s.Data)) == s.Len {
		copy(x.fresh[s.Off-x.off:], s.Data)
		return
	}
	for x := n.firstFrom(s.Off); x != nil && x.off < end; x = n.firstFrom(s.Off) {
		n.extents.Delete(x.off)
		if !x.unsaved {
			t.open.cuts = append(t.open.cuts, store.ExtentKey{Ino: n.Ino, Off: x.off})
		}
		if x.off < s.Off {
			t.addExtent(n, x.clip(0, s.Off))
		}
		if x.end() > end {
			t.addExtent(n, x.clip(end, x.end()))
		}
	}
	t.addFresh(n, s.Off, s.Data)
	for _, row := range s.Stored {
		t.addExtent(n, *extentOf(row))
	}
}

func (t *Tree) addExtent(n *node, x extent) {
	x.unsaved = true
	n.extents.Set(x.off, &x)
	t.open.added = append(t.open.added, store.ExtentKey{Ino: n.Ino, Off: x.off})
}

// addFresh puts a copy of data in a hole, extending the extent before it if that is fresh and has room.
func (t *Tree) addFresh(n *node, off int64, data []byte) {
	if x := n.atOrBefore(off - 1); x != nil && x.fresh != nil && x.end() == off && len(x.fresh)+len(data) <= store.MaxBlob {
		x.fresh = content.Append(x.fresh, data)
		x.len = int32(len(x.fresh))
		return
	}
	for part := range slices.Chunk(data, store.MaxBlob) {
		t.addExtent(n, extent{off: off, len: int32(len(part)), fresh: content.Append(nil, part)})
		off += int64(len(part))
	}
}

// unsavedExtents yields the extents whose rows the open batch must add, in the order of their keys.
func (t *Tree) unsavedExtents(yield func(*node, *extent) bool) {
	b := &t.open
	slices.SortFunc(b.added, func(a, b store.ExtentKey) int { return cmp.Or(cmp.Compare(a.Ino, b.Ino), cmp.Compare(a.Off, b.Off)) })
	b.added = slices.Compact(b.added)
	for _, key := range b.added {
		if n := b.nodes[key.Ino]; n != nil {
			if x, ok := n.extents.Get(key.Off); ok && !yield(n, x) {
				return
			}
		}
	}
}
