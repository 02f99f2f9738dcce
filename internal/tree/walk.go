package tree

import (
	"context"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// Follow goes down a path from the root, in at most one query, until a name is
// missing or is not a directory. It returns the last inode met, and how many names led there.
func (t *Tree) Follow(ctx context.Context, path []string) (last store.Inode, found int, err error) {
	err = t.run(ctx, func() error {
		n, err := t.node(store.Root)
		if err != nil {
			return err
		}
		for found = 0; found < len(path) && n.IsDir(); found++ {
			_, child, err := t.child(n.Ino, path[found], path[found+1:]...)
			if err != nil {
				return err
			}
			if child == nil {
				break
			}
			n = child
		}
		last = n.Inode
		return nil
	})
	return last, found, err
}

// LoadBelow loads what is under a directory, to a depth or, if that is negative,
// all of it. Each query brings many directories of one level.
func (t *Tree) LoadBelow(ctx context.Context, top store.Ino, depth int) error {
	for level := []store.Ino{top}; len(level) > 0 && depth != 0; depth-- {
		var below []store.Ino
		for dirs := range slices.Chunk(level, dirsPerQuery) {
			err := t.run(ctx, func() error {
				if w := t.loadDirs(dirs, 0); w != nil {
					return w
				}
				for _, ino := range dirs {
					if n := t.nodes[ino]; n != nil {
						below = appendSubdirs(below, n.dir.order)
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		level = below
	}
	return nil
}

// PrefetchFiles starts one query for the content of those of the files that are small and loaded.
func (t *Tree) PrefetchFiles(files []store.Ino) {
	var ranges []store.BlockRange
	t.mu.Lock()
	for _, ino := range files {
		if n := t.nodes[ino]; n != nil && n.Size <= store.SmallFile {
			ranges = t.appendRanges(ranges, n, 0, n.Size)
		}
	}
	t.mu.Unlock()
	t.reader.Prefetch(ranges)
}

// Extend adds content at the end of a file. The offsets of with.Stored count from there.
func (t *Tree) Extend(ctx context.Context, ino store.Ino, with Content) error {
	return t.mutate(ctx, func(c *Change) error {
		n, err := t.file(ino)
		size := max(with.Size, int64(len(with.Data)))
		if err != nil || size == 0 {
			return err
		}
		stored := slices.Clone(with.Stored)
		for i := range stored {
			stored[i].Off += n.Size
		}
		inode, err := t.editContent(c, n, Splice{Off: n.Size, Len: size, Data: with.Data, Stored: stored})
		if err == nil {
			inode.Size += size
		}
		return err
	})
}

// UnsavedBlobs returns the stored blobs that the extents of the next Cut will use.
func (t *Tree) UnsavedBlobs() map[store.Token]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	blobs := map[store.Token]bool{}
	for _, x := range t.unsavedExtents {
		if x.fresh == nil {
			blobs[x.blob] = true
		}
	}
	return blobs
}
