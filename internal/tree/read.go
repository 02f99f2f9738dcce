package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/store"
)

// Read fills buf from off, or as much of it as the file holds.
func (t *Tree) Read(ctx context.Context, ino store.Ino, off int64, buf []byte) (int, error) {
	return t.read(ctx, ino, off, buf, true)
}

func (t *Tree) read(ctx context.Context, ino store.Ino, off int64, buf []byte, readAhead bool) (int, error) {
	var room [4]content.Piece
	pieces := room[:0]
	var plan aheadPlan
	var base int64
	whole := buf
	err := t.run(ctx, func() error {
		n, err := t.file(ino)
		if err != nil {
			return err
		}
		base, buf = t.base.Seq, buf[:max(0, min(int64(len(buf)), n.Size-off))]
		pieces = t.gather(pieces, n, off, buf)
		if readAhead && len(pieces) > 0 {
			plan = t.planAhead(n, off, off+int64(len(buf)))
		}
		return nil
	})
	if err == nil && len(pieces) > 0 {
		for _, ranges := range plan.before {
			t.reader.Prefetch(ranges)
		}
		err = t.reader.Read(ctx, pieces, plan.along)
		if plan.streaming {
			t.reader.Passed(pieces)
		}
	}
	if errors.Is(err, content.ErrMissing) && t.Stats().Base.Seq != base {
		return t.read(ctx, ino, off, whole, false) // it may have been overwritten and collected meanwhile
	}
	if errors.Is(err, content.ErrDamaged) || errors.Is(err, content.ErrMissing) {
		err = t.blame(ino, err)
	}
	if err != nil {
		return 0, err
	}
	return len(buf), nil
}

// gather fills buf with the holes and the bytes that are in memory, and appends the rest to pieces.
func (t *Tree) gather(pieces []content.Piece, n *node, off int64, buf []byte) []content.Piece {
	end, filled := off+int64(len(buf)), int64(0)
	for whole := range n.overlapping(off, end) {
		x := whole.clip(off, end)
		clear(buf[filled : x.off-off])
		filled = x.end() - off
		into := buf[x.off-off : filled]
		if x.fresh != nil {
			copy(into, x.fresh)
		} else if data := t.unsent(x.blob); data != nil {
			copy(into, data[x.skip:])
		} else {
			pieces = append(pieces, content.Piece{Blob: x.blob, Skip: x.skip, Into: into})
		}
	}
	clear(buf[filled:])
	return pieces
}

// unsent returns a blob of the batch being sent.
func (t *Tree) unsent(blob store.Token) []byte {
	if t.sending == nil {
		return nil
	}
	return t.sending.blobs[blob]
}

// blame names the file whose content could not be read.
func (t *Tree) blame(ino store.Ino, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, departed := t.departed[ino]; departed && errors.Is(err, content.ErrMissing) {
		return syscall.ESTALE // deleted elsewhere, and since collected
	}
	var names []string
	for n := t.nodes[ino]; n != nil && n.Ino != store.Root; {
		dir := t.nodes[n.parent]
		if dir == nil {
			break
		}
		if i := slices.IndexFunc(dir.dir.order, func(e *dirent) bool { return e.node == n }); i >= 0 {
			names = append(names, dir.dir.order[i].name)
		}
		n = dir
	}
	slices.Reverse(names)
	return fmt.Errorf("file %q (inode %d): %w", strings.Join(names, "/"), ino, err)
}

// Seek returns the first offset from off that is in a hole, or that is not. The end counts as a hole.
func (t *Tree) Seek(ctx context.Context, ino store.Ino, off int64, hole bool) (int64, error) {
	err := t.run(ctx, func() error {
		n, err := t.file(ino)
		if err != nil {
			return err
		}
		next := n.firstFrom(off)
		if off < 0 || off >= n.Size || !hole && next == nil {
			return syscall.ENXIO
		}
		if !hole {
			off = max(off, next.off)
		}
		for ; hole && next != nil && next.off <= off; next = n.firstFrom(off) {
			off = next.end()
		}
		return nil
	})
	return off, err
}
