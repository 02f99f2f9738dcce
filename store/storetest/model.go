package storetest

import (
	"crypto/rand"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// row is a value and the commit that bore it.
type row[T comparable] struct {
	value T
	born  int64
}

type entryKey struct {
	parent store.Ino
	name   string
}

// state is the rows that hold at one commit.
type state struct {
	inodes  map[store.Ino]row[store.Inode]
	entries map[entryKey]row[store.Entry]
	extents map[store.ExtentKey]row[store.Extent]
}

func (s state) clone() state {
	return state{maps.Clone(s.inodes), maps.Clone(s.entries), maps.Clone(s.extents)}
}

func (s state) usage() (u quota.Usage) {
	for _, inode := range s.inodes {
		u = u.Plus(inode.value.Usage())
	}
	return u
}

// Model is a namespace in a store, beside a copy in memory of what it should
// hold. Its methods fail the test if the store does. One goroutine may use it.
type Model struct {
	Store store.Store
	ID    store.ID
	// Moment is the newest commit.
	store.Moment
	// Ledger goes into the next batch, with its Usage recounted.
	Ledger store.Ledger
	// Holder is the next batch's authority.
	Holder store.Token

	t        testing.TB
	draft    state
	retained map[int64]state
	blobs    map[store.Token][]byte
	unsent   []store.Token
}

// NewSeed describes a new, sound namespace.
func NewSeed(name string) store.Seed {
	return store.Seed{
		Name:      name,
		Namespace: 1 + mathrand.Int64N(store.Alive),
		Commit:    store.NewToken(),
		Author:    store.Author{Writer: "maker", Label: "made " + name},
		Ledger:    store.Ledger{Limits: quota.Default, History: 90 * time.Minute, NextIno: store.Root + 1, NextVersion: 2},
		Root:      store.Inode{Ino: store.Root, Mode: store.TypeDir | 0o755, UID: store.WorkspaceOwner, Nlink: 2, Version: 1},
	}
}

// Create makes a namespace.
func Create(t testing.TB, s store.Store, name string) *Model {
	t.Helper()
	seed := NewSeed(name)
	head, err := s.Create(t.Context(), seed)
	must(t, err)
	return newModel(t, s, head, map[store.Token][]byte{}, state{
		inodes:  map[store.Ino]row[store.Inode]{store.Root: {seed.Root, 1}},
		entries: map[entryKey]row[store.Entry]{},
		extents: map[store.ExtentKey]row[store.Extent]{},
	})
}

func newModel(t testing.TB, s store.Store, head store.Head, blobs map[store.Token][]byte, first state) *Model {
	return &Model{
		Store: s, ID: head.ID, Moment: head.Moment, Ledger: head.Ledger,
		t: t, draft: first.clone(), retained: map[int64]state{1: first}, blobs: blobs,
	}
}

// Fork makes a namespace from a retained commit.
func (m *Model) Fork(name string, seq int64) *Model {
	m.t.Helper()
	head, err := m.Store.Fork(m.t.Context(), m.ID, seq, NewSeed(name))
	must(m.t, err)
	from := m.retained[seq]
	return newModel(m.t, m.Store, head, maps.Clone(m.blobs), state{reborn(from.inodes), reborn(from.entries), reborn(from.extents)})
}

func reborn[K, T comparable](rows map[K]row[T]) map[K]row[T] {
	copies := make(map[K]row[T], len(rows))
	for key, r := range rows {
		copies[key] = row[T]{r.value, 1}
	}
	return copies
}

// Edit changes an inode.
func (m *Model) Edit(ino store.Ino, change func(*store.Inode)) {
	inode := m.draft.inodes[ino].value
	change(&inode)
	m.draft.inodes[ino] = row[store.Inode]{inode, m.Seq + 1}
}

// Make adds an empty inode of some type, with one name.
func (m *Model) Make(parent store.Ino, name string, mode uint32) store.Ino {
	ino := m.Ledger.NextIno
	m.Ledger.NextIno++
	m.Edit(ino, func(i *store.Inode) {
		if *i = (store.Inode{Ino: ino, Mode: mode}); i.IsSymlink() {
			i.Target, i.Size = "../"+name, int64(3+len(name))
		}
	})
	m.Link(parent, name, ino)
	return ino
}

// Link gives an inode a name that is free.
func (m *Model) Link(parent store.Ino, name string, ino store.Ino) {
	m.draft.entries[entryKey{parent, name}] = row[store.Entry]{store.Entry{Parent: parent, Name: name, Ino: ino}, m.Seq + 1}
	m.count(parent, ino, 1)
}

// Unlink removes a name. An inode that loses its last stays as an orphan until Forget.
func (m *Model) Unlink(parent store.Ino, name string) store.Ino {
	ino := m.draft.entries[entryKey{parent, name}].value.Ino
	delete(m.draft.entries, entryKey{parent, name})
	m.count(parent, ino, -1)
	return ino
}

// count keeps the link counts as a name comes or goes.
func (m *Model) count(parent, ino store.Ino, names int) {
	m.Edit(ino, func(i *store.Inode) {
		if i.Nlink += uint32(names); i.IsDir() {
			i.Nlink += uint32(names)
			m.Edit(parent, func(p *store.Inode) { p.Nlink += uint32(names) })
		}
	})
}

// Forget deletes an orphan.
func (m *Model) Forget(ino store.Ino) {
	delete(m.draft.inodes, ino)
	maps.DeleteFunc(m.draft.extents, func(key store.ExtentKey, _ row[store.Extent]) bool { return key.Ino == ino })
}

// Write puts a new blob of random bytes into a file, and returns its token.
func (m *Model) Write(ino store.Ino, off int64, length int32) store.Token {
	blob := store.NewToken()
	m.blobs[blob], m.unsent = make([]byte, length), append(m.unsent, blob)
	_, _ = rand.Read(m.blobs[blob])

	end, pieces, overwritten := off+int64(length), []store.Extent{{Ino: ino, Off: off, Len: length, Blob: blob}}, int64(0)
	if m.draft.inodes[ino].value.Allocated > 0 {
		for key, r := range m.draft.extents {
			old, oldEnd := r.value, r.value.Off+int64(r.value.Len)
			if old.Ino != ino || old.Off >= end || oldEnd <= off {
				continue
			}
			delete(m.draft.extents, key)
			overwritten += min(end, oldEnd) - max(off, old.Off)
			pieces = append(pieces,
				store.Extent{Ino: ino, Off: old.Off, Len: int32(off - old.Off), Skip: old.Skip, Blob: old.Blob},
				store.Extent{Ino: ino, Off: end, Len: int32(oldEnd - end), Skip: old.Skip + int32(end-old.Off), Blob: old.Blob})
		}
	}
	for _, piece := range pieces {
		if piece.Len > 0 {
			m.draft.extents[store.ExtentKey{Ino: ino, Off: piece.Off}] = row[store.Extent]{piece, m.Seq + 1}
		}
	}
	m.Edit(ino, func(i *store.Inode) {
		i.Size, i.Allocated, i.Version = max(i.Size, end), i.Allocated+int64(length)-overwritten, m.Ledger.NextVersion
	})
	m.Ledger.NextVersion++
	return blob
}

// Batch returns the net effect of the changes since the newest commit.
func (m *Model) Batch() *store.Batch {
	base := m.retained[m.Seq]
	m.Ledger.Usage = m.draft.usage()
	b := &store.Batch{
		Namespace: m.ID, Base: m.Moment, ID: store.NewToken(), Holder: m.Holder, Ledger: m.Ledger,
		Inodes:  missingFrom(base.inodes, m.draft.inodes),
		Entries: missingFrom(base.entries, m.draft.entries),
		Extents: missingFrom(base.extents, m.draft.extents),
	}
	for ino := range base.inodes {
		if _, kept := m.draft.inodes[ino]; !kept {
			b.DropInodes = append(b.DropInodes, ino)
		}
	}
	for key := range base.entries {
		if _, kept := m.draft.entries[key]; !kept {
			b.Entries = append(b.Entries, store.Entry{Parent: key.parent, Name: key.name})
		}
	}
	for _, e := range missingFrom(m.draft.extents, base.extents) {
		if _, kept := m.draft.inodes[e.Ino]; kept {
			b.DropExtents = append(b.DropExtents, store.ExtentKey{Ino: e.Ino, Off: e.Off})
		}
	}
	covered := coveredBy(b.Extents)
	for _, blob := range m.unsent {
		b.Blocks = append(b.Blocks, slices.DeleteFunc(m.Blocks(blob), func(k store.Block) bool { return !covered[k.BlockKey] })...)
	}
	return b
}

// missingFrom returns the values of the rows that others lacks.
func missingFrom[K, T comparable](others, rows map[K]row[T]) (values []T) {
	for key, r := range rows {
		if others[key] != r {
			values = append(values, r.value)
		}
	}
	return values
}

func coveredBy(extents []store.Extent) map[store.BlockKey]bool {
	covered := map[store.BlockKey]bool{}
	for _, e := range extents {
		for span := e.Blocks(); span.First <= span.Last; span.First++ {
			covered[store.BlockKey{Blob: e.Blob, Index: span.First}] = true
		}
	}
	return covered
}

// Blocks returns all of a blob.
func (m *Model) Blocks(blob store.Token) (blocks []store.Block) {
	for data := range slices.Chunk(m.blobs[blob], store.BlockSize) {
		block := store.Block{BlockKey: store.BlockKey{Blob: blob, Index: int32(len(blocks))}, Data: data}
		block.Sum = block.Checksum()
		blocks = append(blocks, block)
	}
	return blocks
}

// Stage sends a blob ahead, and has b name the stage instead of carrying it.
func (m *Model) Stage(b *store.Batch, blob store.Token) {
	m.t.Helper()
	stage := store.NewToken()
	must(m.t, m.Store.Stage(m.t.Context(), m.ID, stage, m.Blocks(blob)))
	b.Stages = append(b.Stages, stage)
	b.Blocks = slices.DeleteFunc(b.Blocks, func(k store.Block) bool { return k.Blob == blob })
}

// Commit saves the changes.
func (m *Model) Commit() {
	m.t.Helper()
	m.Send(m.Batch())
}

// Send commits a batch that came from Batch.
func (m *Model) Send(b *store.Batch) {
	m.t.Helper()
	must(m.t, m.Store.Commit(m.t.Context(), b))
	m.Moment, m.unsent = store.Moment{Seq: m.Seq + 1, Commit: b.ID}, nil
	m.retained[m.Seq] = m.draft.clone()
}

// Collect asks the store to forget commits.
func (m *Model) Collect(forget ...int64) {
	m.t.Helper()
	must(m.t, m.Store.Collect(m.t.Context(), m.ID, forget))
	pins, err := m.Store.Pins(m.t.Context(), m.ID)
	must(m.t, err)
	for _, seq := range forget {
		if seq != m.Seq && !slices.ContainsFunc(pins, func(p store.Pin) bool { return p.Seq == seq }) {
			delete(m.retained, seq)
		}
	}
}
