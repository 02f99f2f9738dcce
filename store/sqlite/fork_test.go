package sqlite

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

// halfForked returns a namespace, and a fork of it that has copied only its first few rows.
func halfForked(t *testing.T) (*Store, *storetest.Model, *fork) {
	s := open(t, filepath.Join(t.TempDir(), "db"))
	m := storetest.Create(t, s, "ws")
	for i := range 3 * stepRows {
		m.Write(m.Make(store.Root, fmt.Sprint(i), store.TypeRegular), 0, 1)
	}
	m.Commit()
	f := &fork{from: m.ID, seq: m.Seq, seed: storetest.NewSeed("fork"), token: store.NewToken()}
	must(t, s.write(t.Context(), lazy, func(x *tx) error {
		done, err := f.copy(x, func() bool { return f.copied == 0 })
		if done {
			t.Error("one step copied everything")
		}
		return err
	}))
	return s, m, f
}

func rowsOf(t *testing.T, s *Store, key int64) (count int64) {
	must(t, s.read(t.Context(), func(x *tx) error {
		for _, table := range []string{"inodes", "entries", "extents", "commits", "loose"} {
			count += x.number(`SELECT count(*) FROM `+table+` WHERE ns = ?`, key)
		}
		return nil
	}))
	return count
}

func TestOthersWriteDuringAFork(t *testing.T) {
	s, m, f := halfForked(t)
	if _, err := s.Load(t.Context(), store.Query{Name: "fork"}); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("loading half a fork: %v", err)
	}
	for i := range 3 * stepRows {
		m.Forget(m.Unlink(store.Root, fmt.Sprint(i)))
	}
	m.Commit()
	m.Collect()
	storetest.Create(t, s, "other").Verify(store.Query{All: true})

	must(t, s.writeInTurns(t.Context(), f.copy))
	must(t, s.write(t.Context(), durable, f.finish))
	rows, err := s.Load(t.Context(), store.Query{Name: "fork", All: true})
	must(t, err)
	if files := 3 * stepRows; len(rows.Inodes) != files+1 || len(rows.Entries) != files || len(rows.Extents) != files {
		t.Errorf("a fork of %d files has %d inodes, %d entries and %d extents", files, len(rows.Inodes), len(rows.Entries), len(rows.Extents))
	}
}

func TestAnUnfinishedForkIsSwept(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*Store, *storetest.Model) error
		want  error
	}{
		"expiry": {func(s *Store, m *storetest.Model) error {
			s.now = func() time.Time { return time.Now().Add(2 * forkLife) }
			return s.Collect(t.Context(), m.ID, nil)
		}, errForkGivenUp},
		"purge": {func(s *Store, m *storetest.Model) error { return s.Erase(t.Context(), m.ID, store.Erasure{}) }, errForkGivenUp},
		"drop":  {func(s *Store, m *storetest.Model) error { return s.Drop(t.Context(), m.ID, store.Token{}) }, store.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			s, m, f := halfForked(t)
			if rowsOf(t, s, f.key) < stepRows {
				t.Fatal("the fork has copied nothing")
			}
			must(t, c.event(s, m))
			if left := rowsOf(t, s, f.key); left != 0 {
				t.Errorf("%d rows are left", left)
			}
			if err := s.writeInTurns(t.Context(), f.copy); !errors.Is(err, c.want) {
				t.Errorf("going on gave %v, want %v", err, c.want)
			}
		})
	}
}

func TestStepsOfForkAndDropDoNotGrow(t *testing.T) {
	costs := func(files int) (forking, dropping int64) {
		s := open(t, filepath.Join(t.TempDir(), "db"))
		m := storetest.Create(t, s, "ws")
		for i := range files {
			m.Write(m.Make(store.Root, fmt.Sprint(i), store.TypeRegular), 0, 1)
		}
		m.Commit()
		f := &fork{from: m.ID, seq: m.Seq, seed: storetest.NewSeed("fork"), token: store.NewToken()}
		must(t, s.write(t.Context(), lazy, func(x *tx) error {
			spent := func() (steps int64) {
				for _, statement := range x.statements {
					steps += int64(statement.Status(sqlite3.STMTSTATUS_VM_STEP, true))
				}
				return steps
			}
			spent()
			for done := false; !done; forking = max(forking, spent()) {
				from := f.copied
				done, _ = f.copy(x, func() bool { return f.copied == from })
			}
			_ = f.giveUp(x) // errors are the transaction's
			for x.sweepLoose() {
				dropping = max(dropping, spent())
			}
			return nil
		}))
		return forking, dropping
	}
	fork, drop := costs(2 * stepRows)
	if moreFork, moreDrop := costs(8 * stepRows); moreFork > fork*5/4 || moreDrop > drop*5/4 {
		t.Errorf("with four times the files, a step of a fork went from %d to %d, and of a drop from %d to %d", fork, moreFork, drop, moreDrop)
	}
}
