package tree

import (
	"context"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// A run of at least longRun adjoining extents, each under smallPiece, is stored
// again as one. None may be over a quarter of the run, so every rewrite makes a
// byte's extent four times as long, and no byte is rewritten more than a few times.
const (
	smallPiece = 16 << 10
	longRun    = 32
)

// notePiece counts an extent that is being stored towards a look at its file.
func (t *Tree) notePiece(n *node, x *extent) {
	if x.len >= smallPiece {
		return
	}
	if n.newPieces++; n.newPieces == longRun {
		n.newPieces = 0
		t.fragmented = append(t.fragmented, n.Ino)
	}
}

// noteSplice asks for a look at a file that came with many extents, since writers
// that each add only a few would otherwise never count to longRun.
func (t *Tree) noteSplice(n *node) {
	if !n.spliced && len(n.extents) >= longRun {
		t.fragmented = append(t.fragmented, n.Ino)
	}
	n.spliced = true
}

// Fragmented returns the files that have gained many small extents since it last did.
func (t *Tree) Fragmented() (files []store.Ino) {
	t.mu.Lock()
	defer t.mu.Unlock()
	files, t.fragmented = t.fragmented, nil
	slices.Sort(files)
	return slices.Compact(files)
}

// Compact merges a file's runs of small extents. Nothing that a reader sees changes.
func (t *Tree) Compact(ctx context.Context, ino store.Ino) error {
	for from := int64(0); ; {
		var run []store.Extent
		err := t.run(ctx, func() error {
			if n := t.nodes[ino]; n != nil {
				run = n.nextRun(from)
			}
			return nil
		})
		if err != nil || run == nil {
			return err
		}
		last := run[len(run)-1]
		from = last.Off + int64(last.Len)
		data := make([]byte, from-run[0].Off)
		if _, err := t.read(ctx, ino, run[0].Off, data, false); err != nil {
			return err
		}
		err = t.mutate(ctx, func(c *Change) error {
			if n := t.nodes[ino]; n != nil && slices.Equal(run, n.rowsBetween(run[0].Off, from)) {
				c.Inodes = append(c.Inodes, n.Inode)
				c.Splice = Splice{Off: run[0].Off, Len: int64(len(data)), Data: data}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// nextRun returns the first run worth merging that starts at or after an offset.
func (n *node) nextRun(from int64) []store.Extent {
	start, _ := n.overlapping(from, from)
	for start+longRun <= len(n.extents) {
		end, total := start, int32(0)
		for ; end < len(n.extents); end++ {
			x := &n.extents[end]
			if x.len >= smallPiece || x.unsaved || total+x.len > store.MaxBlob || end > start && x.off != n.extents[end-1].end() {
				break
			}
			total += x.len
		}
		// Earlier merges stand at the start of a log's run, and wait for it to outgrow them.
		for ; end-start >= longRun; start++ {
			if n.extents[start].len <= total/4 {
				return n.rowsBetween(n.extents[start].off, n.extents[end-1].end())
			}
			total -= n.extents[start].len
		}
		start = max(end, start+1)
	}
	return nil
}

// rowsBetween returns the extents that overlap a range. A fresh one has no blob.
func (n *node) rowsBetween(from, to int64) (rows []store.Extent) {
	i, j := n.overlapping(from, to)
	for k := i; k < j; k++ {
		rows = append(rows, n.extents[k].row(n.Ino))
	}
	return rows
}
