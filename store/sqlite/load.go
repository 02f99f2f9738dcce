package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// Load implements store.Data.
func (s *Store) Load(ctx context.Context, q store.Query) (*store.Rows, error) {
	out := new(store.Rows)
	err := s.read(ctx, func(t *tx) (err error) {
		var n *namespace
		if q.ID == (store.ID{}) {
			n, err = t.byName(q.Name)
		} else {
			n, err = t.byID(q.ID)
		}
		if err != nil {
			return err
		}
		for _, seq := range []int64{q.AsOf, q.Since} {
			commit := store.Commit{Moment: n.head.Moment}
			if seq != 0 && seq != n.head.Seq {
				if commit, err = n.retained(seq); err != nil {
					return err
				}
			}
			if seq == q.Since && !q.SinceCommit.IsZero() && q.SinceCommit != commit.Commit {
				return store.ErrGone
			}
		}
		out.Head = n.head
		loader{n, cmp.Or(q.AsOf, n.head.Seq), out}.answer(q)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// loader gathers the rows that hold at one commit.
type loader struct {
	*namespace
	seq int64
	out *store.Rows
}

func (l loader) answer(q store.Query) {
	if q.From != 0 {
		l.path(q.From, q.Path, q.Content)
	}
	for _, dir := range distinct(q.Dirs) {
		for r := range l.rows(selectEntries+holding+`AND parent = ?3`, l.key, l.seq, dir) {
			l.inode(l.entry(r).Ino)
		}
	}
	for _, ino := range distinct(q.Inodes) {
		l.wholeInode(ino)
	}
	if q.Orphans {
		for r := range l.rows(`SELECT ino FROM inodes INDEXED BY inodes_orphaned WHERE ns = ? AND nlink = 0 AND died = `+alive, l.key) {
			l.wholeInode(r.ino(0))
		}
	}
	l.ancestry(q.Ancestry)
	if q.Since != 0 {
		l.since(q.Since)
	}
	if q.All {
		l.everyRow()
	}
}

func distinct(inos []store.Ino) []store.Ino {
	return slices.Compact(slices.Sorted(slices.Values(inos)))
}

func (l loader) everyRow() {
	// The "+" rules out inodes_born, which would cost a second look-up for each row.
	for r := range l.rows(selectInodes+`WHERE ns = ?1 AND +born <= ?2 AND died > ?2`, l.key, l.seq) {
		l.out.Inodes = append(l.out.Inodes, r.inode())
	}
	for r := range l.rows(selectEntries+holding, l.key, l.seq) {
		l.entry(r)
	}
	for r := range l.rows(selectExtents+holding, l.key, l.seq) {
		l.out.Extents = append(l.out.Extents, r.extent())
	}
}

func (l loader) entry(r row) store.Entry {
	entry := r.entry()
	l.out.Entries = append(l.out.Entries, entry)
	return entry
}

func (l loader) inode(ino store.Ino) (store.Inode, bool) {
	// Only the first version to die after the commit can have held at it.
	for r := range l.rows(`SELECT `+inodeColumns+`, born FROM inodes WHERE ns = ? AND ino = ? AND died > ? ORDER BY died`, l.key, ino, l.seq) {
		if r.int(r.s.ColumnCount()-1) > l.seq {
			break
		}
		inode := r.inode()
		l.keep(inode)
		return inode, true
	}
	return store.Inode{}, false
}

func (l loader) wholeInode(ino store.Ino) {
	if inode, found := l.inode(ino); found && inode.Size > store.SmallFile {
		l.extents(ino)
	}
}

// keep adds an inode, and its extents if it is small.
func (l loader) keep(inode store.Inode) {
	l.out.Inodes = append(l.out.Inodes, inode)
	if inode.IsRegular() && inode.Size <= store.SmallFile {
		l.extents(inode.Ino)
	}
}

func (l loader) extents(ino store.Ino) {
	for r := range l.rows(selectExtents+holding+`AND ino = ?3`, l.key, l.seq, ino) {
		l.out.Extents = append(l.out.Extents, r.extent())
	}
}

func (l loader) path(from store.Ino, names []string, content bool) {
	firstExtent := len(l.out.Extents)
	inode, found := l.inode(from)
	for i := 0; found && i < len(names); i++ {
		firstExtent = len(l.out.Extents)
		inode, found = l.child(inode.Ino, names[i])
	}
	if found && content {
		var ranges []store.BlockRange
		for _, extent := range l.out.Extents[firstExtent:] {
			ranges = append(ranges, extent.Blocks())
		}
		l.out.Blocks = l.blocks(l.head.ID.Family, ranges)
	}
}

func (l loader) child(parent store.Ino, name string) (store.Inode, bool) {
	// Asked for apart, a live name is found without reading the directory.
	const named = selectEntries + `WHERE ns = ?1 AND parent = ?3 AND name = ?4 AND born <= ?2 `
	for r := range l.rows(named+`AND died = `+alive+` UNION ALL `+named+`AND died > ?2 AND died <= ?5`,
		l.key, l.seq, parent, raw(name), l.head.Seq) {
		return l.inode(l.entry(r).Ino)
	}
	return store.Inode{}, false
}

const selectNames = selectEntries + `INDEXED BY entries_child ` + holding + `AND ino = ?3 AND born > ?4`

func (l loader) ancestry(inos []store.Ino) {
	seen := map[store.Ino]bool{}
	for queue := slices.Clone(inos); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		for r := range l.rows(selectNames, l.key, l.seq, queue[0], 0) {
			queue = append(queue, l.entry(r).Parent)
		}
	}
}

func (l loader) since(since int64) {
	for r := range l.rows(selectInodes+`INDEXED BY inodes_born `+holding+`AND born > ?3`, l.key, l.seq, since) {
		inode := r.inode()
		l.keep(inode)
		// A batch that adds an entry also writes its inode.
		for r := range l.rows(selectNames, l.key, l.seq, inode.Ino, since) {
			l.entry(r)
		}
	}
	const ended = holding + `AND died <= ?3 AND ` + dead
	for r := range l.rows(selectInodes+`INDEXED BY inodes_dead `+ended, l.key, since, l.seq) {
		l.out.Before.Inodes = append(l.out.Before.Inodes, r.inode())
	}
	for r := range l.rows(selectEntries+`INDEXED BY entries_dead `+ended, l.key, since, l.seq) {
		l.out.Before.Entries = append(l.out.Before.Entries, r.entry())
	}
}

// Blocks implements store.Data.
func (s *Store) Blocks(ctx context.Context, family int64, ranges []store.BlockRange) (blocks []store.Block, err error) {
	err = s.read(ctx, func(t *tx) error {
		blocks = t.blocks(family, ranges)
		return nil
	})
	return blocks, err
}

// blocks returns each block once, however the ranges overlap.
func (t *tx) blocks(family int64, ranges []store.BlockRange) (blocks []store.Block) {
	seen := map[store.BlockKey]bool{}
	for _, span := range ranges {
		for r := range t.rows(`SELECT idx, sum, data FROM blocks WHERE family = ? AND blob = ? AND idx BETWEEN ? AND ?`,
			family, span.Blob, span.First, span.Last) {
			if key := (store.BlockKey{Blob: span.Blob, Index: int32(r.int(0))}); !seen[key] {
				seen[key] = true
				blocks = append(blocks, store.Block{BlockKey: key, Sum: uint32(r.int(1)), Data: bytes.Clone(r.s.ColumnRawBlob(2))})
			}
		}
	}
	return blocks
}
