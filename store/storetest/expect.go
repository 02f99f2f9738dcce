package storetest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// answer works out, row by row, what a query should bring.
type answer struct {
	state
	store.Rows
}

func values[K, T comparable](rows map[K]row[T], keep func(T) bool) (kept []T) {
	for _, r := range rows {
		if keep == nil || keep(r.value) {
			kept = append(kept, r.value)
		}
	}
	return kept
}

func (s state) extentsOf(ino store.Ino) []store.Extent {
	return values(s.extents, func(e store.Extent) bool { return e.Ino == ino })
}

func (s state) namesOf(ino store.Ino) []store.Entry {
	return values(s.entries, func(e store.Entry) bool { return e.Ino == ino })
}

func (s state) entriesOf(dir store.Ino) []store.Entry {
	return values(s.entries, func(e store.Entry) bool { return e.Parent == dir })
}

func (a *answer) addInode(ino store.Ino, whole bool) bool {
	inode, found := a.inodes[ino]
	if found {
		a.Inodes = append(a.Inodes, inode.value)
		if whole || inode.value.Size <= store.SmallFile {
			a.Extents = append(a.Extents, a.extentsOf(ino)...)
		}
	}
	return found
}

// addPath returns the inode at the path's end, or zero.
func (a *answer) addPath(ino store.Ino, path []string) store.Ino {
	if !a.addInode(ino, false) {
		return 0
	}
	if len(path) == 0 {
		return ino
	}
	entry, found := a.entries[entryKey{ino, path[0]}]
	if found {
		a.Entries = append(a.Entries, entry.value)
	}
	return a.addPath(entry.value.Ino, path[1:])
}

func (a *answer) addAncestry(ino store.Ino) {
	for _, entry := range a.namesOf(ino) {
		a.Entries = append(a.Entries, entry)
		a.addAncestry(entry.Parent)
	}
}

func (m *Model) expected(q store.Query) *answer {
	a := &answer{state: m.retained[cmp.Or(q.AsOf, m.Seq)]}
	if last := a.addPath(q.From, q.Path); q.Content && a.inodes[last].value.Size <= store.SmallFile {
		for key := range coveredBy(a.extentsOf(last)) {
			a.Blocks = append(a.Blocks, m.Blocks(key.Blob)[key.Index])
		}
	}
	for _, dir := range q.Dirs {
		for _, entry := range a.entriesOf(dir) {
			a.Entries = append(a.Entries, entry)
			a.addInode(entry.Ino, false)
		}
	}
	for _, ino := range q.Inodes {
		a.addInode(ino, true)
	}
	for _, orphan := range values(m.retained[m.Seq].inodes, func(i store.Inode) bool { return q.Orphans && i.Nlink == 0 }) {
		a.addInode(orphan.Ino, true)
	}
	for _, ino := range q.Ancestry {
		a.addAncestry(ino)
	}
	if before, asked := m.retained[q.Since]; asked {
		for _, inode := range missingFrom(before.inodes, a.inodes) {
			a.addInode(inode.Ino, false)
		}
		a.Entries = append(a.Entries, missingFrom(before.entries, a.entries)...)
		a.Before.Inodes, a.Before.Entries = missingFrom(a.inodes, before.inodes), missingFrom(a.entries, before.entries)
	}
	if q.All {
		a.Inodes = append(a.Inodes, values(a.inodes, nil)...)
		a.Entries = append(a.Entries, values(a.entries, nil)...)
		a.Extents = append(a.Extents, values(a.extents, nil)...)
	}
	return a
}

// tally counts rows by their printed form, and notes the inode of those that may come once per name.
func tally(rows *store.Rows) (counts map[string]int, perName map[string]store.Ino) {
	counts, perName = map[string]int{}, map[string]store.Ino{}
	add := func(kind string, value any, ino store.Ino) {
		key := fmt.Sprintf("%s %+v", kind, value)
		counts[key]++
		perName[key] = ino
	}
	for _, inode := range rows.Inodes {
		add("inode", inode, inode.Ino)
	}
	for _, extent := range rows.Extents {
		add("extent", extent, extent.Ino)
	}
	for _, entry := range rows.Entries {
		add("entry", entry, 0)
	}
	for _, block := range rows.Blocks {
		add("block", []any{block.BlockKey, len(block.Data), block.Sum, block.Checksum()}, 0)
	}
	for _, inode := range rows.Before.Inodes {
		add("earlier inode", inode, 0)
	}
	for _, entry := range rows.Before.Entries {
		add("earlier entry", entry, 0)
	}
	return counts, perName
}

func parts(q store.Query) (count int) {
	for _, asked := range []bool{q.From != 0, q.Dirs != nil, q.Inodes != nil, q.Orphans, q.Ancestry != nil, q.Since != 0, q.All} {
		if asked {
			count++
		}
	}
	return count
}

// Verify loads q and compares the rows with the model's.
func (m *Model) Verify(q store.Query) *store.Rows {
	m.t.Helper()
	q.ID = m.ID
	rows, err := m.Store.Load(m.t.Context(), q)
	must(m.t, err)
	equal(m.t, rows.Head.Moment, m.Moment)

	a := m.expected(q)
	want, _ := tally(&a.Rows)
	got, perName := tally(rows)
	for key := range want {
		if got[key] == 0 {
			m.t.Fatalf("%+v at commit %d lacks %q", q, m.Seq, key)
		}
	}
	for key, count := range got {
		if want[key] == 0 || count > 1 && parts(q) == 1 && count > len(a.namesOf(perName[key])) {
			m.t.Fatalf("%+v at commit %d brought %d of %q", q, m.Seq, count, key)
		}
	}
	return rows
}

// verifyHistory compares the commits and the footprint with the model's. The
// relatives are the rest of the family.
func (m *Model) verifyHistory(relatives ...*Model) {
	m.t.Helper()
	commits, err := m.Store.Commits(m.t.Context(), m.ID, 0, 1000)
	must(m.t, err)
	var seqs []int64
	for _, commit := range commits {
		seqs = append(seqs, commit.Seq)
		equal(m.t, commit.Usage, m.retained[commit.Seq].usage())
	}
	equal(m.t, seqs, m.seqs())

	ever, newest := map[any]bool{}, m.retained[m.Seq]
	for _, s := range m.retained {
		insertAll(ever, s.inodes)
		insertAll(ever, s.entries)
		insertAll(ever, s.extents)
	}
	family := m.blockLengths(m.seqs()...)
	want := store.Footprint{
		Commits:      int64(len(m.retained)),
		DeadRows:     int64(len(ever) - len(newest.inodes) - len(newest.entries) - len(newest.extents)),
		HistoryBytes: sum(family) - sum(m.blockLengths(m.Seq)),
	}
	for _, relative := range relatives {
		maps.Copy(family, relative.blockLengths(relative.seqs()...))
	}
	want.FamilyBytes = sum(family)
	equal(m.t, m.footprint(), want)
	size, err := m.Store.HistoryBytes(m.t.Context(), m.ID)
	must(m.t, err)
	equal(m.t, size, want.HistoryBytes)
}

func (m *Model) seqs() []int64 { return slices.Sorted(maps.Keys(m.retained)) }

func insertAll[K, T comparable](set map[any]bool, rows map[K]row[T]) {
	for _, r := range rows {
		set[r] = true
	}
}

// blockLengths measures the blocks that some commits need.
func (m *Model) blockLengths(seqs ...int64) map[store.BlockKey]int {
	lengths := map[store.BlockKey]int{}
	for _, seq := range seqs {
		for key := range coveredBy(values(m.retained[seq].extents, nil)) {
			lengths[key] = min(store.BlockSize, len(m.blobs[key.Blob])-int(key.Index)*store.BlockSize)
		}
	}
	return lengths
}

func sum(lengths map[store.BlockKey]int) (total int64) {
	for _, length := range lengths {
		total += int64(length)
	}
	return total
}

func (m *Model) footprint() store.Footprint {
	m.t.Helper()
	footprint, err := m.Store.Footprint(m.t.Context(), m.ID)
	must(m.t, err)
	return footprint
}

func (m *Model) head() store.Head {
	m.t.Helper()
	rows, err := m.Store.Load(m.t.Context(), store.Query{ID: m.ID})
	must(m.t, err)
	return rows.Head
}
