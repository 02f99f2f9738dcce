package tree

import (
	"bytes"
	"slices"
	"sort"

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

func extentOf(row store.Extent) extent {
	return extent{off: row.Off, len: row.Len, skip: row.Skip, blob: row.Blob}
}

// clip returns the part of x between two offsets that overlap it.
func (x *extent) clip(from, to int64) extent {
	from, to = max(from, x.off), min(to, x.end())
	part := extent{off: from, len: int32(to - from), blob: x.blob, unsaved: true}
	if start := int32(from - x.off); x.fresh != nil {
		part.fresh = x.fresh[start : start+part.len : start+part.len]
	} else {
		part.skip = x.skip + start
	}
	return part
}

func (n *node) setExtents(rows []store.Extent) {
	n.extents, n.hasExtents = make([]extent, len(rows)), true
	for i, row := range rows {
		n.extents[i] = extentOf(row)
	}
}

// overlapping returns the bounds, in n.extents, of those with bytes between two offsets.
func (n *node) overlapping(from, to int64) (i, j int) {
	i = sort.Search(len(n.extents), func(k int) bool { return n.extents[k].end() > from })
	for j = i; j < len(n.extents) && n.extents[j].off < to; {
		j++
	}
	return i, j
}

// covered counts the bytes between two offsets that are not holes.
func (n *node) covered(from, to int64) (count int64) {
	i, j := n.overlapping(from, to)
	for k := i; k < j; k++ {
		count += min(to, n.extents[k].end()) - max(from, n.extents[k].off)
	}
	return count
}

func (t *Tree) splice(n *node, s *Splice) {
	t.noteSplice(n)
	end := s.Off + s.Len
	i, j := n.overlapping(s.Off, end)
	if j == i+1 && int64(len(s.Data)) == s.Len {
		if x := &n.extents[i]; x.fresh != nil && x.off <= s.Off && end <= x.end() {
			copy(x.fresh[s.Off-x.off:], s.Data)
			return
		}
	}

	var room [4]extent
	replacement := room[:0]
	if i < j && n.extents[i].off < s.Off {
		replacement = append(replacement, n.extents[i].clip(0, s.Off))
	} else if i > 0 && n.extents[i-1].fresh != nil {
		i-- // so that a sequential write can extend it
		replacement = append(replacement, n.extents[i])
	}
	replacement = appendFresh(replacement, s.Off, s.Data)
	for _, row := range s.Stored {
		x := extentOf(row)
		x.unsaved = true
		replacement = append(replacement, x)
	}
	if i < j && n.extents[j-1].end() > end {
		replacement = append(replacement, n.extents[j-1].clip(end, n.extents[j-1].end()))
	}
	for _, x := range n.extents[i:j] {
		if !x.unsaved {
			t.open.cuts = append(t.open.cuts, store.ExtentKey{Ino: n.Ino, Off: x.off})
		}
	}
	n.extents = slices.Replace(n.extents, i, j, replacement...)
}

// appendFresh adds a copy of data at off, to the last extent if that is fresh, adjoins it and has room.
func appendFresh(extents []extent, off int64, data []byte) []extent {
	if len(extents) > 0 && len(data) > 0 {
		if x := &extents[len(extents)-1]; x.fresh != nil && x.end() == off && len(x.fresh)+len(data) <= store.MaxBlob {
			if len(x.fresh)+len(data) > cap(x.fresh) {
				x.fresh = slices.Grow(x.fresh, min(max(len(data), len(x.fresh)), store.MaxBlob-len(x.fresh)))
			}
			x.fresh = append(x.fresh, data...)
			x.len = int32(len(x.fresh))
			return extents
		}
	}
	for part := range slices.Chunk(data, store.MaxBlob) {
		extents = append(extents, extent{off: off, len: int32(len(part)), fresh: bytes.Clone(part), unsaved: true})
		off += int64(len(part))
	}
	return extents
}
