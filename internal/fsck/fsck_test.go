package fsck_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/internal/fsck"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/sqlite"
	"github.com/fsmount/fsmount/store/storetest"
)

// The inodes of sample.
const (
	dir store.Ino = iota + 2
	subdir
	file
	symlink
	orphanFile
	orphanDir
)

// sample returns a sound namespace whose first changes are not yet committed.
func sample(t *testing.T) *storetest.Model {
	s, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	m := storetest.Create(t, s, "sample")
	m.Make(store.Root, "dir", store.TypeDir)
	m.Make(dir, "sub", store.TypeDir)
	m.Write(m.Make(dir, "f\x1b", store.TypeRegular), 0, 20_000)
	m.Write(file, 30_000, 10)
	m.Link(subdir, "link", file)
	m.Make(store.Root, "symlink", store.TypeSymlink)
	m.Write(m.Make(store.Root, "open", store.TypeRegular), 0, 5)
	m.Unlink(store.Root, "open")
	m.Make(store.Root, "cwd", store.TypeDir)
	m.Unlink(store.Root, "cwd")
	return m
}

func inode(b *store.Batch, ino store.Ino) *store.Inode {
	return &b.Inodes[slices.IndexFunc(b.Inodes, func(i store.Inode) bool { return i.Ino == ino })]
}

func entry(b *store.Batch, name string) *store.Entry {
	return &b.Entries[slices.IndexFunc(b.Entries, func(e store.Entry) bool { return e.Name == name })]
}

func extent(b *store.Batch, off int64) *store.Extent {
	return &b.Extents[slices.IndexFunc(b.Extents, func(e store.Extent) bool { return e.Ino == file && e.Off == off })]
}

// block returns a block of the file's first extent.
func block(b *store.Batch, index int32) *store.Block {
	key := store.BlockKey{Blob: extent(b, 0).Blob, Index: index}
	return &b.Blocks[slices.IndexFunc(b.Blocks, func(k store.Block) bool { return k.BlockKey == key })]
}

func addEntry(parent store.Ino, name string, ino store.Ino) func(*store.Batch) {
	return func(b *store.Batch) { b.Entries = append(b.Entries, store.Entry{Parent: parent, Name: name, Ino: ino}) }
}

func rename(name string) func(*store.Batch) {
	return func(b *store.Batch) { entry(b, "link").Name = name }
}

func expect(t *testing.T, s store.Store, id store.ID, asOf int64, want string) {
	t.Helper()
	problems, err := fsck.Check(t.Context(), s, id, asOf)
	if got := strings.Join(problems, "\n"); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
		t.Fatalf("got error %v and problems:\n%s\nwant %q", err, got, want)
	}
}

func TestDamageIsFound(t *testing.T) {
	const path = `"/dir/f\x1b" (inode 4): `
	for _, c := range []struct {
		want   string
		damage func(*store.Batch)
	}{
		{"", func(*store.Batch) {}},
		{"the root is missing", func(b *store.Batch) { inode(b, store.Root).Ino, b.DropInodes = 99, []store.Ino{store.Root} }},
		{"the root is not a directory", func(b *store.Batch) { inode(b, store.Root).Mode = store.TypeRegular }},
		{"is the root, but has a name", addEntry(dir, "up", store.Root)},
		{`"" is not a valid name`, rename("")},
		{`"." is not a valid name`, rename(".")},
		{`".." is not a valid name`, rename("..")},
		{`"a/b" is not a valid name`, rename("a/b")},
		{`"a\x00" is not a valid name`, rename("a\x00")},
		{`xx" is not a valid name`, rename(strings.Repeat("x", 256))},
		{path + `holds the name "x", but is not a directory`, addEntry(file, "x", symlink)},
		{`inode 99: holds the name "x"`, addEntry(99, "x", symlink)},
		{`"/x" (inode 99): has a name, but no inode`, addEntry(store.Root, "x", 99)},
		{path + "its link count is 1, but a recount gives 2", func(b *store.Batch) { inode(b, file).Nlink = 1 }},
		{"its link count is 2, but a recount gives 3", func(b *store.Batch) { inode(b, dir).Nlink = 2 }},
		{"is a directory with 2 names", addEntry(store.Root, "x", subdir)},
		{"(inode 6): its link count is 0, but a recount gives 1", addEntry(dir, "x", orphanFile)},
		{"(inode 7): its link count is 0, but a recount gives 1", addEntry(dir, "x", orphanDir)},
		{"is a deleted directory, but has entries", addEntry(orphanDir, "x", symlink)},
		{"inode 2: cannot be reached from the root", func(b *store.Batch) { entry(b, "dir").Parent = subdir }},
		{"has content, but is not a regular file", func(b *store.Batch) { extent(b, 0).Ino = dir }},
		{"the extents at 0 and 19999 overlap", func(b *store.Batch) { extent(b, 30_000).Off = 19_999 }},
		{"the extent at 30001 ends past the size", func(b *store.Batch) { extent(b, 30_000).Off++ }},
		{"the extent at 0 is malformed", func(b *store.Batch) { extent(b, 0).Len = 1<<31 - 1 }},
		{"has 20011 bytes allocated, but its extents cover 20010", func(b *store.Batch) { inode(b, file).Allocated++ }},
		{"its size is negative", func(b *store.Batch) { inode(b, file).Size = -1 }},
		{"but its target's length is", func(b *store.Batch) { inode(b, symlink).Size++ }},
		{path + "the content at byte 8000 is missing", func(b *store.Batch) { block(b, 1).Index = 9 }},
		{path + "the content at byte 8000 fails its checksum", func(b *store.Batch) { block(b, 1).Data[5]++ }},
		{path + "the content at byte 0 fails its checksum", func(b *store.Batch) {
			first, second := block(b, 0), block(b, 1)
			first.Index, second.Index = 1, 0
		}},
		{path + "the content at byte 16000 is cut short", func(b *store.Batch) {
			last := block(b, 2)
			last.Data = last.Data[1:]
			last.Sum = last.Checksum()
		}},
		{"inode 7: its number was never given out", func(b *store.Batch) { b.Ledger.NextIno-- }},
		{"its version", func(b *store.Batch) { inode(b, file).Version = b.Ledger.NextVersion }},
		{"the namespace records a usage", func(b *store.Batch) { b.Ledger.Usage.Bytes++ }},
		{"commit 2 records a usage", func(b *store.Batch) { b.Ledger.Usage.Dirs++ }},
		{"leaked blocks, which nothing uses: 3", func(b *store.Batch) { extent(b, 0).Blob = store.NewToken() }},
	} {
		t.Run(c.want, func(t *testing.T) {
			m := sample(t)
			b := m.Batch()
			c.damage(b)
			if err := m.Store.Commit(t.Context(), b); err != nil {
				t.Fatal(err)
			}
			expect(t, m.Store, m.ID, 0, c.want)
		})
	}
}

// meddling lets a test come between the checker and a store.
type meddling struct {
	store.Store
	loaded    func(*store.Rows)
	mostBytes int
}

func (m *meddling) Load(ctx context.Context, q store.Query) (*store.Rows, error) {
	rows, err := m.Store.Load(ctx, q)
	if err == nil && m.loaded != nil {
		m.loaded(rows)
	}
	return rows, err
}

func (m *meddling) Blocks(ctx context.Context, family int64, ranges []store.BlockRange) ([]store.Block, error) {
	blocks, err := m.Store.Blocks(ctx, family, ranges)
	m.mostBytes = max(m.mostBytes, len(blocks)*store.BlockSize)
	return blocks, err
}

// The tables' keys keep twins out of the newest commit, so these are put in on the way.
func TestDuplicatesAreFound(t *testing.T) {
	m := sample(t)
	m.Commit()
	for want, twin := range map[string]func(*store.Rows){
		"the inode occurs twice": func(r *store.Rows) { r.Inodes = append(r.Inodes, r.Inodes[0]) },
		`" occurs twice`:         func(r *store.Rows) { r.Entries = append(r.Entries, r.Entries[0]) },
		"overlap":                func(r *store.Rows) { r.Extents = append(r.Extents, r.Extents[0]) },
	} {
		expect(t, &meddling{Store: m.Store, loaded: twin}, m.ID, 0, want)
	}
}

func TestPastCommit(t *testing.T) {
	m := sample(t)
	m.Commit()
	b := m.Batch()
	b.Ledger.Usage.Files++
	if err := m.Store.Commit(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	expect(t, m.Store, m.ID, 2, "")
	expect(t, m.Store, m.ID, 3, "records a usage")
}

func TestCollectionIsNotTakenForDamage(t *testing.T) {
	m := sample(t)
	m.Commit()
	s := &meddling{Store: m.Store, loaded: func(*store.Rows) {
		m.Write(file, 0, 20_000)
		m.Commit()
		m.Collect(2)
	}}
	if problems, err := fsck.Check(t.Context(), s, m.ID, 0); !errors.Is(err, store.ErrGone) {
		t.Fatalf("got %q, %v; want ErrGone", problems, err)
	}
}

func TestContentIsReadInBoundedBatches(t *testing.T) {
	m := sample(t)
	const blobs = 12
	for i := range int64(blobs) {
		m.Write(file, i*store.MaxBlob, store.MaxBlob)
	}
	b := m.Batch()
	last := extent(b, (blobs-1)*store.MaxBlob).Blob
	b.Blocks = slices.DeleteFunc(b.Blocks, func(k store.Block) bool { return k.Blob == last })
	if err := m.Store.Commit(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	s := &meddling{Store: m.Store}
	expect(t, s, m.ID, 0, "the content at byte 11534336 is missing")
	if s.mostBytes > 10_000_000 {
		t.Errorf("read %d bytes at once", s.mostBytes)
	}
}
