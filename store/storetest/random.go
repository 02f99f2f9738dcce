package storetest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// randomHistories takes a family through random steps, comparing it with the model after each.
func randomHistories(s *suite) {
	for seed := range uint64(3) {
		s.Log("seed", seed)
		w := &walk{suite: s, Rand: rand.New(rand.NewPCG(seed, 0)), family: []*Model{s.create()}}
		for step := range 150 {
			w.step(step)
		}
		for _, m := range w.family {
			for _, seq := range m.seqs() {
				m.Verify(store.Query{AsOf: seq, All: true})
			}
		}
		s.checkAndDropAll()
	}
}

type walk struct {
	*suite
	*rand.Rand
	family []*Model
}

func pick[T any](w *walk, items []T) T { return items[w.IntN(len(items))] }

func (w *walk) step(step int) {
	m := pick(w, w.family)
	switch n := w.IntN(100); {
	case n < 65:
		w.commit(m)
	case n < 83:
		m.Collect(slices.DeleteFunc(m.seqs(), func(int64) bool { return w.IntN(2) == 0 })...)
	case n < 92:
		name := fmt.Sprint(w.IntN(2))
		if _, used := w.pinned(m)[name]; used {
			must(w, w.store.Unpin(w.ctx, m.ID, name))
		} else {
			must(w, w.store.Pin(w.ctx, m.ID, name, pick(w, m.seqs()), 0))
		}
	case len(w.family) < 3:
		m = m.Fork(fmt.Sprint("fork", step), pick(w, m.seqs()))
		w.family = append(w.family, m)
	default:
		must(w, w.store.Drop(w.ctx, m.ID, store.Token{}))
		w.family = slices.DeleteFunc(w.family, func(other *Model) bool { return other == m })
		m = w.family[0]
	}
	m.verifyHistory(w.family...)
	for range 4 {
		m.Verify(w.query(m))
	}
}

func (w *walk) commit(m *Model) {
	for range w.IntN(8) {
		w.change(m)
	}
	b := m.Batch()
	covered := coveredBy(b.Extents)
	for _, blob := range m.unsent {
		if w.IntN(3) == 0 && !slices.ContainsFunc(m.Blocks(blob), func(k store.Block) bool { return !covered[k.BlockKey] }) {
			m.Stage(b, blob)
		}
	}
	m.Send(b)
}

func (w *walk) name() string { return pick(w, []string{"a", "b", "c", "\xff", "é"}) }

// inode picks one that suits, or returns zero.
func (w *walk) inode(s state, suits func(store.Inode) bool) store.Ino {
	inodes := values(s.inodes, suits)
	if len(inodes) == 0 {
		return 0
	}
	slices.SortFunc(inodes, func(a, b store.Inode) int { return cmp.Compare(a.Ino, b.Ino) })
	return pick(w, inodes).Ino
}

func (w *walk) change(m *Model) {
	dir, name := w.inode(m.draft, func(i store.Inode) bool { return i.IsDir() && i.Nlink > 0 }), w.name()
	file := w.inode(m.draft, func(i store.Inode) bool { return i.IsRegular() })
	switch n := w.IntN(100); {
	case n < 30 && file != 0:
		m.Write(file, pick(w, []int64{0, 0, store.BlockSize, w.Int64N(30_000), w.Int64N(30_000), store.SmallFile - 100}),
			pick(w, []int32{1, 100, store.BlockSize, 1 + w.Int32N(30_000)}))
	case n < 35:
		m.Edit(w.inode(m.draft, nil), func(i *store.Inode) { i.Xattrs, i.Mtime.Sec = i.Xattrs.With("user."+name, name), w.Int64() })
	case n < 50:
		if orphan := w.inode(m.draft, func(i store.Inode) bool { return i.Nlink == 0 }); orphan != 0 {
			m.Forget(orphan)
		}
	default:
		if taken, found := m.draft.entries[entryKey{dir, name}]; found {
			if len(m.draft.entriesOf(taken.value.Ino)) > 0 {
				return
			}
			m.Unlink(dir, name)
		}
		if n < 85 {
			m.Make(dir, name, pick(w, []uint32{store.TypeDir, store.TypeRegular, store.TypeRegular, store.TypeSymlink}))
		} else if n < 95 && file != 0 {
			m.Link(dir, name, file)
		}
	}
}

func (w *walk) query(m *Model) store.Query {
	seqs := m.seqs()
	at := w.IntN(len(seqs))
	q, s := store.Query{AsOf: seqs[at]}, m.retained[seqs[at]]
	inos := append(slices.Sorted(maps.Keys(s.inodes)), 1+store.Ino(w.Int64N(int64(m.Ledger.NextIno))))
	some := func() []store.Ino { return []store.Ino{pick(w, inos), pick(w, inos), pick(w, inos)} }
	for range 1 + w.IntN(5)/4 {
		switch w.IntN(8) {
		case 0:
			q.From, q.Path, q.Content = store.Root, []string{w.name(), w.name(), w.name()}[w.IntN(3):], true
		case 1:
			q.From, q.Content = pick(w, inos), w.IntN(4) > 0
		case 2:
			q.Dirs = append(some(), store.Root)
		case 3:
			q.Inodes = some()
		case 4:
			q.Orphans = true
		case 5:
			q.Ancestry = some()
		default:
			q.Since = pick(w, seqs[:at+1])
		}
	}
	return q
}
