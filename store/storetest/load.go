package storetest

import (
	"math"
	"strings"

	"github.com/fsmount/fsmount/store"
)

var loadTests = []func(*suite){everyValueSurvives, loadParts, smallFileBoundary, loadRefusesGoneMoment, blocksOfRanges}

func everyValueSurvives(s *suite) {
	m := s.create()
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	names := []string{"a", "A", "a ", "\xff\xfe", "é", "e\u0301", "'; --", `\x61`, "\r\n", "1", "01", strings.Repeat("n", 255)}
	for _, name := range names {
		m.Make(store.Root, name, store.TypeSymlink)
	}
	m.Edit(m.Make(store.Root, "extreme", store.TypeSymlink|0o7777), func(i *store.Inode) {
		i.UID, i.GID, i.Rdev = math.MaxUint32, math.MaxUint32-1, math.MaxUint32-2
		i.Atime, i.Mtime = store.Time{Sec: math.MinInt64, Nsec: 1}, store.Time{Sec: math.MaxInt64, Nsec: 999_999_999}
		i.Ctime = store.Time{Sec: -1, Nsec: 2}
		i.Target, i.Size = string(everyByte), 256
		i.Xattrs = i.Xattrs.With("user.a", strings.Repeat(string(everyByte), 256)).With("user.empty", "")
	})
	m.Write(m.Make(store.Root, "sparse", store.TypeRegular), 1<<59, store.MaxBlob)
	b := m.Batch()
	b.Author = store.Author{Writer: string(everyByte), Label: "\xff'\x00"}
	m.Send(b)

	m.Verify(store.Query{All: true})
	m.Verify(store.Query{Dirs: []store.Ino{store.Root}})
	m.Fork("fork", 2).Verify(store.Query{All: true})
	for _, name := range names {
		equal(s, len(m.Verify(store.Query{From: store.Root, Path: []string{name}}).Entries), 1)
	}
	commits, err := s.store.Commits(s.ctx, m.ID, 2, 1)
	must(s, err)
	equal(s, commits[0].Author, b.Author)
}

func loadParts(s *suite) {
	m := s.create()
	a := m.Make(store.Root, "a", store.TypeDir)
	b := m.Make(a, "b", store.TypeDir)
	file := m.Make(b, "f", store.TypeRegular)
	m.Link(a, "link", file)
	m.Write(file, 0, 20_000)
	m.Write(file, 100, 10) // leaves two extents in one block
	gone := m.Make(a, "gone", store.TypeRegular)
	m.Write(gone, 0, 10)
	m.Commit()
	m.Unlink(a, "gone")
	m.Link(a, "gone", m.Unlink(b, "f"))
	m.Write(file, 9000, 10)
	m.Commit()

	for _, c := range []struct {
		q store.Query
		// The numbers of inodes, entries and blocks as of commit 2 guard against a mistaken model.
		want [3]int
	}{
		{store.Query{}, [3]int{}},
		{store.Query{From: store.Root}, [3]int{1, 0, 0}},
		{store.Query{From: 99, Path: []string{"a"}}, [3]int{}},
		{store.Query{From: store.Root, Path: []string{"a", "b", "f"}}, [3]int{4, 3, 0}},
		{store.Query{From: a, Path: []string{"b", "f"}, Content: true}, [3]int{3, 2, 4}},
		{store.Query{From: a, Path: []string{"gone"}, Content: true}, [3]int{2, 1, 1}},
		{store.Query{From: a, Path: []string{"link", "more"}, Content: true}, [3]int{2, 1, 0}},
		{store.Query{From: store.Root, Path: []string{"none", "a"}}, [3]int{1, 0, 0}},
		{store.Query{From: file, Content: true}, [3]int{1, 0, 4}},
		{store.Query{Dirs: []store.Ino{a, 99, file, a}}, [3]int{3, 3, 0}},
		{store.Query{Inodes: []store.Ino{gone, 99, gone}}, [3]int{1, 0, 0}},
		{store.Query{Orphans: true}, [3]int{1, 0, 0}},
		{store.Query{Ancestry: []store.Ino{file, b, store.Root, 99}}, [3]int{0, 4, 0}},
		{store.Query{Since: 1}, [3]int{5, 5, 0}},
		{store.Query{Since: 2}, [3]int{}},
		{store.Query{All: true}, [3]int{5, 5, 0}},
		{store.Query{From: store.Root, Dirs: []store.Ino{b}, Inodes: []store.Ino{gone}, Ancestry: []store.Ino{a}}, [3]int{3, 2, 0}},
	} {
		m.Verify(c.q)
		c.q.AsOf = 2
		rows := m.Verify(c.q)
		equal(s, [3]int{len(rows.Inodes), len(rows.Entries), len(rows.Blocks)}, c.want)
	}
}

func smallFileBoundary(s *suite) {
	m := s.create()
	small, large := m.Make(store.Root, "small", store.TypeRegular), m.Make(store.Root, "large", store.TypeRegular)
	m.Write(small, store.SmallFile-1, 1)
	m.Write(large, store.SmallFile, 1)
	m.Commit()
	equal(s, len(m.Verify(store.Query{From: small, Content: true}).Blocks), 1)
	equal(s, len(m.Verify(store.Query{From: large, Content: true}).Blocks), 0)
	equal(s, len(m.Verify(store.Query{Dirs: []store.Ino{store.Root}}).Extents), 1)
	equal(s, len(m.Verify(store.Query{Inodes: []store.Ino{small, large}}).Extents), 2)
}

func loadRefusesGoneMoment(s *suite) {
	m := s.create()
	m.Commit()
	m.Commit()
	m.Collect(2)
	for _, q := range []store.Query{{AsOf: 2}, {AsOf: 4}, {AsOf: -1}, {Since: 2}, {Since: 4}, {AsOf: 2, Since: 1},
		{Since: 1, SinceCommit: store.NewToken()}, {Since: 3, SinceCommit: store.NewToken()}} {
		q.ID = m.ID
		fails(s, errorOf(s.store.Load(s.ctx, q)), store.ErrGone)
	}
	m.Verify(store.Query{AsOf: 3, Since: 1})
	m.Verify(store.Query{Since: 3, SinceCommit: m.head().Commit})
}

func blocksOfRanges(s *suite) {
	m := s.create()
	file := m.Make(store.Root, "f", store.TypeRegular)
	long, short := m.Write(file, 0, 4*store.BlockSize+1), m.Write(file, 50_000, 1)
	m.Commit()
	blocks, err := s.peer.Blocks(s.ctx, m.ID.Family, []store.BlockRange{
		{Blob: long, First: 1, Last: 2}, {Blob: store.NewToken(), Last: 5}, {Blob: short}, {Blob: long, First: 4, Last: 9},
	})
	must(s, err)
	all := m.Blocks(long)
	got, _ := tally(&store.Rows{Blocks: blocks})
	want, _ := tally(&store.Rows{Blocks: append(m.Blocks(short), all[1], all[2], all[4])})
	equal(s, got, want)

	blocks, err = s.peer.Blocks(s.ctx, m.ID.Family, nil)
	must(s, err)
	equal(s, len(blocks), 0)
}
