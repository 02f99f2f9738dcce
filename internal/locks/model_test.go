package locks

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/fsmount/fsmount/store"
)

// cells is the length of the model's files. The last cell stands for all bytes from there on.
const cells = 8

// holder is one owner's view of one file, in one family of locks.
type holder struct {
	mount int
	owner uint64
	ino   store.Ino
	flock bool
}

type request struct {
	mount int
	*Lock
}

func (r request) holder() holder { return holder{r.mount, r.Owner, r.Ino, r.Flock} }

func (r request) covers(cell int) bool { return r.First <= uint64(cell) && uint64(cell) <= r.Last }

// reference has the rules cell by cell, and one queue in the order of arrival.
type reference struct {
	held  map[holder][cells]byte // 0, 'r' or 'w'
	queue []request
}

func (r request) kind() byte {
	if r.Write {
		return 'w'
	}
	return 'r'
}

func (r request) paint(row [cells]byte, kind byte) [cells]byte {
	for cell := range row {
		if r.covers(cell) {
			row[cell] = kind
		}
	}
	return row
}

func (r request) clashes(h holder, row [cells]byte) bool {
	for cell, kind := range row {
		if r.covers(cell) && kind != 0 && (kind == 'w' || r.Write) {
			return h != r.holder() && h.ino == r.Ino && h.flock == r.Flock
		}
	}
	return false
}

func (m *reference) isBlocked(r request) bool {
	for h, row := range m.held {
		if r.clashes(h, row) {
			return true
		}
	}
	return false
}

func (m *reference) take(r request, queue bool) bool {
	if row := m.held[r.holder()]; r.Flock && r.Write && row[0] != r.kind() {
		delete(m.held, r.holder())
	}
	place := slices.Index(m.queue, r)
	ahead := m.queue
	if place >= 0 {
		ahead = ahead[:place]
	}
	if m.isBlocked(r) || slices.ContainsFunc(ahead, func(w request) bool {
		return r.clashes(w.holder(), w.paint([cells]byte{}, w.kind())) && !m.isBlocked(w)
	}) {
		if queue && place < 0 {
			m.queue = append(m.queue, r)
		}
		return false
	}
	m.withdraw(r)
	m.held[r.holder()] = r.paint(m.held[r.holder()], r.kind())
	return true
}

func (m *reference) withdraw(r request) {
	m.queue = slices.DeleteFunc(m.queue, func(w request) bool { return w == r })
}

func randomRequest(random *rand.Rand, mounts int) request {
	l := &Lock{Ino: store.Ino(1 + random.IntN(2)), Owner: random.Uint64N(2), Last: End, Write: random.IntN(2) == 0, Flock: random.IntN(4) == 0}
	l.Handle = l.Owner
	if !l.Flock {
		l.First = random.Uint64N(cells)
		if last := l.First + random.Uint64N(4); last < cells-1 {
			l.Last = last
		}
	}
	return request{random.IntN(mounts), l}
}

// hear tells one table of all the others, as when its mount gets the lease.
func hear(t *testing.T, tables []Table, mount int) {
	var reports [][]byte
	for i := range tables {
		if report, _ := tables[i].Report(); i != mount {
			reports = append(reports, report)
		}
	}
	if err := tables[mount].Hear(reports); err != nil {
		t.Fatal(err)
	}
}

func TestTablesAgreeWithTheReference(t *testing.T) {
	for seed := range uint64(100) {
		random, tables := rand.New(rand.NewPCG(seed, 0)), make([]Table, 3)
		model := reference{held: map[holder][cells]byte{}}
		for step := range 400 {
			r, roll := randomRequest(random, len(tables)), random.IntN(12)
			if roll < 3 && len(model.queue) > 0 {
				r = model.queue[random.IntN(len(model.queue))]
			}
			table := &tables[r.mount]
			switch before := model.held[r.holder()]; {
			case roll == 0:
				table.Withdraw(r.Lock)
				model.withdraw(r)
			case roll < 7:
				hear(t, tables, r.mount)
				obstacle, err := table.Take(r.Lock, roll < 5)
				if want := model.take(r, roll < 5); err != nil || want != (obstacle == nil) {
					t.Fatalf("seed %d, step %d: %+v on mount %d met %+v, %v; the reference grants it: %v", seed, step, *r.Lock, r.mount, obstacle, err, want)
				}
			case roll < 10:
				after := r.paint(before, 0)
				if model.held[r.holder()] = after; table.Release(*r.Lock) != (after != before) {
					t.Fatalf("seed %d, step %d: releasing %+v from %q was misreported", seed, step, *r.Lock, before)
				}
			default:
				table.Close(r.Ino, r.Handle)
				delete(model.held, holder{r.mount, r.Owner, r.Ino, true})
				delete(model.held, holder{r.mount, r.Owner, r.Ino, false})
			}
			holds := false
			for h, row := range model.held {
				holds = holds || h.mount == r.mount && row != [cells]byte{}
			}
			waits := slices.ContainsFunc(model.queue, func(w request) bool { return w.mount == r.mount })
			if got := table.Summary(); got.Holds != holds || got.Waits != waits {
				t.Fatalf("seed %d, step %d: the summary is %+v, want holds %v and waits %v", seed, step, got, holds, waits)
			}
		}
	}
}

func TestLocksPastTheLimitAreRefused(t *testing.T) {
	var table Table
	for ino := range store.Ino(Most) {
		if obstacle, err := table.Take(&Lock{Ino: ino}, false); obstacle != nil || err != nil {
			t.Fatal(ino, obstacle, err)
		}
	}
	if _, err := table.Take(&Lock{Ino: Most}, false); !errors.Is(err, syscall.ENOLCK) {
		t.Fatalf("one more: got %v, want ENOLCK", err)
	}
	table.Release(Lock{})
	if _, err := table.Take(&Lock{Ino: Most}, false); err != nil {
		t.Fatalf("after one was freed: %v", err)
	}
}
