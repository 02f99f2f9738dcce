package history

import (
	"bytes"
	"context"
	"slices"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/store"
)

// window is how much content is compared, or fetched ahead, at a time.
const window = 4 << 20

// read returns up to length bytes, from off, of a file whose extents s has loaded.
func (p *Past) read(ctx context.Context, s *side, file *store.Inode, off, length int64) ([]byte, error) {
	end := off + min(length, file.Size-off)
	data := make([]byte, end-off)
	var pieces []content.Piece
	for _, x := range s.extents[file.Ino] {
		if from, to := max(off, x.Off), min(end, x.Off+int64(x.Len)); from < to {
			pieces = append(pieces, content.Piece{Blob: x.Blob, Skip: x.Skip + int32(from-x.Off), Into: data[from-off : to-off]})
		}
	}
	return data, p.reader(ctx).Read(ctx, pieces, nil)
}

func (p *Past) reader(ctx context.Context) *content.Reader {
	return p.db.Cache.Reader(ctx, p.db.Store, p.head.ID.Family)
}

// eachFetched calls do for each change in turn, having asked in one query for the small files of many.
func (p *Past) eachFetched(ctx context.Context, d delta, changes []*Change, do func(*Change) error) error {
	var before, after []string
	for _, c := range changes {
		before, after = append(before, c.oldPath()), append(after, c.Path)
	}
	if err := p.loadExtents(ctx, d.from, before); err != nil {
		return err
	}
	if err := p.loadExtents(ctx, d.to, after); err != nil {
		return err
	}
	fetched := 0
	for i, c := range changes {
		if i == fetched {
			var ranges []store.BlockRange
			for size := int64(0); fetched < len(changes) && size < window; fetched++ {
				for _, x := range d.smallExtents(changes[fetched]) {
					ranges, size = append(ranges, x.Blocks()), size+int64(x.Len)
				}
			}
			p.reader(ctx).Prefetch(ranges)
		}
		if err := do(c); err != nil {
			return err
		}
	}
	return nil
}

func (d delta) smallExtents(c *Change) []store.Extent {
	if c.old != nil && c.new != nil && d.sameStorage(c.old, c.new) {
		return nil
	}
	of := func(s *side, file *store.Inode) []store.Extent {
		if file == nil || file.Size > store.SmallFile {
			return nil
		}
		return s.extents[file.Ino]
	}
	return slices.Concat(of(d.from, c.old), of(d.to, c.new))
}

// sameBytes compares a file of d.from with one of d.to, of the same size. Holes in both are not read.
func (p *Past) sameBytes(ctx context.Context, d delta, from, to *store.Inode) (bool, error) {
	if d.sameStorage(from, to) {
		return true, nil
	}
	var windows []int64
	for _, x := range slices.Concat(d.from.extents[from.Ino], d.to.extents[to.Ino]) {
		windows = append(windows, x.Off/window, (x.Off+int64(x.Len)-1)/window)
	}
	slices.Sort(windows)
	for _, w := range slices.Compact(windows) {
		a, err := p.read(ctx, d.from, from, w*window, window)
		if err != nil {
			return false, err
		}
		b, err := p.read(ctx, d.to, to, w*window, window)
		if err != nil || !bytes.Equal(a, b) {
			return false, err
		}
	}
	return true, nil
}
