package tree_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/fsck"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/sqlite"
)

// space is a namespace in a real store.
type space struct {
	*testing.T
	store store.Store
	id    store.ID
}

func newSpace(t *testing.T, limits quota.Limits) *space {
	s := &space{T: t}
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	s.must(err)
	t.Cleanup(func() { s.must(db.Close()) })
	head, err := db.Create(t.Context(), store.Seed{
		Name: "space", Namespace: 1, Commit: store.NewToken(), Root: tree.RootInode(store.Time{}),
		Ledger: store.Ledger{Limits: quota.Default.With(limits), NextIno: store.Root + 1, NextVersion: 2},
	})
	s.must(err)
	s.store, s.id = db, head.ID
	return s
}

func (s *space) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *space) open(q store.Query, opts tree.Options) *tree.Tree {
	q.ID, q.From = s.id, store.Root
	rows, err := s.store.Load(s.Context(), q)
	s.must(err)
	opts.Source, opts.Cache = s.store, content.NewCache(1<<20)
	return tree.New(s.Context(), q, rows, opts)
}

func (s *space) commit(t *tree.Tree, cut *tree.Cut) {
	s.Helper()
	if cut != nil {
		s.must(s.store.Commit(s.Context(), &cut.Batch))
		t.Committed(cut)
	}
}

func (s *space) check() {
	s.Helper()
	if problems, err := fsck.Check(s.Context(), s.store, s.id, 0); err != nil || len(problems) > 0 {
		s.Fatalf("fsck: %v\n%s", err, strings.Join(problems, "\n"))
	}
}

func (s *space) file(t *tree.Tree, name string, data []byte) store.Ino {
	s.Helper()
	inode, err := t.Make(s.Context(), store.Root, name, tree.Spec{Mode: store.TypeRegular | 0o644})
	s.must(err)
	s.must(t.Replace(s.Context(), inode.Ino, tree.Content{Data: data}))
	return inode.Ino
}

func (s *space) expect(t *tree.Tree, ino store.Ino, want []byte) {
	s.Helper()
	got := bytes.Repeat([]byte{0xff}, len(want)+1)
	if n, err := t.Read(s.Context(), ino, 0, got); err != nil || !bytes.Equal(got[:n], want) {
		s.Fatalf("inode %d has the wrong content: %d bytes for %d, %v", ino, n, len(want), err)
	}
}

// Writes land on bytes that are fresh, being sent and stored.
func TestContentAgreesWithAModelAcrossCuts(t *testing.T) {
	s, random := newSpace(t, quota.Limits{}), rand.New(rand.NewPCG(1, 0))
	tr := s.open(store.Query{}, tree.Options{Mounted: true})
	want := make([]byte, 3000)
	ino := s.file(tr, "file", want)
	var sending *tree.Cut
	for step := range 3000 {
		off := random.IntN(len(want))
		part := want[off:min(len(want), off+1+random.IntN(60))]
		switch choice := random.IntN(200); {
		case choice < 180:
			copy(part, bytes.Repeat(fmt.Append(nil, step), len(part)))
			_, err := tr.Write(t.Context(), ino, int64(off), part, 0)
			s.must(err)
		case choice < 184:
			clear(part)
			s.must(tr.Allocate(t.Context(), ino, int64(off), int64(len(part)), tree.Allocation{Zero: true}))
		case choice < 185:
			s.must(tr.Compact(t.Context(), ino))
		case sending == nil:
			sending = tr.Cut()
		default:
			s.commit(tr, sending)
			sending = nil
		}
		s.expect(tr, ino, want)
	}
	s.commit(tr, sending)
	s.commit(tr, tr.Cut())
	s.expect(s.open(store.Query{}, tree.Options{}), ino, want)
	s.check()
}

func TestLargeFileLoadedBesideOtherInodesKeepsItsContent(t *testing.T) {
	s := newSpace(t, quota.Limits{})
	tr, want := s.open(store.Query{}, tree.Options{}), bytes.Repeat([]byte{1}, store.SmallFile+1)
	large, small := s.file(tr, "large", want), s.file(tr, "small", nil)
	s.commit(tr, tr.Cut())
	s.expect(s.open(store.Query{Path: []string{"large"}, Inodes: []store.Ino{small}}, tree.Options{}), large, want)
}

func TestDeletedFileCountsUntilItIsForgotten(t *testing.T) {
	s := newSpace(t, quota.Limits{MaxBytes: 10})
	tr := s.open(store.Query{}, tree.Options{Mounted: true})
	full, other := s.file(tr, "full", []byte("0123456789")), s.file(tr, "other", nil)
	s.must(tr.Remove(t.Context(), store.Root, "full", false))
	s.commit(tr, tr.Cut())
	s.expect(tr, full, []byte("0123456789"))
	if _, err := tr.Write(t.Context(), other, 0, []byte("x"), 0); !errors.Is(err, quota.ErrExceeded) {
		t.Fatalf("a write past the quota returned %v", err)
	}
	tr.Forget(full, 1)
	_, err := tr.Write(t.Context(), other, 9, []byte("x"), 0)
	s.must(err)
	s.commit(tr, tr.Cut())
	s.check()
}

// The weight bounds memory, the journal and the size of a commit.
func TestAttributesAndTargetsWeighOnABatch(t *testing.T) {
	s := newSpace(t, quota.Limits{})
	tr := s.open(store.Query{}, tree.Options{})
	const valueSize = 64 << 10
	s.must(tr.SetXattr(t.Context(), s.file(tr, "file", nil), "user.a", strings.Repeat("x", valueSize), tree.XattrSet))
	_, err := tr.Make(t.Context(), store.Root, "link", tree.Spec{Mode: store.TypeSymlink | 0o777, Target: strings.Repeat("x", tree.MaxTarget)})
	if s.must(err); tr.Stats().UnsavedBytes < valueSize+tree.MaxTarget {
		t.Errorf("the batch weighs only %d", tr.Stats().UnsavedBytes)
	}
}
