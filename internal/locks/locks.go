// Package locks has the rules of flock and fcntl locks for mounts that share a namespace.
//
// Each mount changes only its own locks, and tells the others of them. It may give
// one up at any time. It takes one, or joins a queue, only while it has the lease
// and has heard from the others since it got that, so no two decide at once.
package locks

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"syscall"

	"github.com/fsmount/fsmount/store"
)

// Most is how many locks one mount may hold or wait for.
const Most = 10_000

// End is the last byte of a lock that goes on to the end of the file.
const End = math.MaxInt64

// Lock is a range of a file, held or waited for.
type Lock struct {
	Ino store.Ino
	// Owner is the kernel's name for a process or an open file, and Handle the open file that was used.
	Owner, Handle uint64
	// First and Last are both included.
	First, Last uint64
	// Ticket is a waiter's place in the queue.
	Ticket uint64
	Pid    uint32
	// Write excludes all others. Flock tells the two families apart, which never conflict.
	Write, Flock bool
}

func (l *Lock) meets(o *Lock) bool {
	return l.Flock == o.Flock && l.First <= o.Last && o.First <= l.Last
}

// entry is a lock, and the mount that has it: zero for this one.
type entry struct {
	Lock
	mount int
}

func (e *entry) conflicts(o *entry) bool {
	return e.meets(&o.Lock) && (e.Write || o.Write) && (e.mount != o.mount || e.Owner != o.Owner)
}

// Table is the locks of all mounts, as one of them knows them. The zero Table is empty.
type Table struct {
	mu      sync.Mutex // guards the rest
	files   map[store.Ino][]entry
	changed chan struct{}
	version uint64
	// held and queued count this mount's entries, and awaited the other mounts' waiters.
	held, queued, awaited int
	lastTicket            uint64
}

// Summary describes a Table.
type Summary struct {
	// Version rises when this mount's locks change.
	Version uint64
	// Holds and Waits are about this mount, and Awaited says that another is waiting.
	Holds, Waits, Awaited bool
}

// Summary returns the table's.
func (t *Table) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Summary{t.version, t.held > 0, t.queued > 0, t.awaited > 0}
}

// blocker returns a lock that is held in the way of e.
func blocker(all []entry, e *entry) *entry {
	if i := slices.IndexFunc(all, func(o entry) bool { return o.Ticket == 0 && o.conflicts(e) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// obstacle also counts an earlier waiter that is free to go. One that is not holds
// nobody up, so fairness never makes a deadlock that Linux would not.
func obstacle(all []entry, e *entry) *entry {
	if o := blocker(all, e); o != nil {
		return o
	}
	for i := range all {
		if o := &all[i]; o.Ticket != 0 && (e.Ticket == 0 || o.Ticket < e.Ticket) && o.conflicts(e) && blocker(all, o) == nil {
			return o
		}
	}
	return nil
}

// Obstacle is what keeps a lock from being had.
type Obstacle struct {
	Lock
	Elsewhere bool
}

// Test returns what is in the way of l, or nil, and a channel that is closed when that may have changed.
func (t *Table) Test(l Lock) (*Obstacle, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return t.test(l), t.changed
}

func (t *Table) test(l Lock) *Obstacle {
	if o := obstacle(t.files[l.Ino], &entry{Lock: l}); o != nil {
		return &Obstacle{o.Lock, o.mount != 0}
	}
	return nil
}

// Take takes l, or returns what is in the way. With queue, l then has a Ticket until it is taken or withdrawn.
func (t *Table) Take(l *Lock, queue bool) (*Obstacle, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.Ticket == 0 && t.held+t.queued >= Most {
		return nil, syscall.ENOLCK
	}
	if l.Flock && l.Write { // as on Linux, strengthening one first gives it up
		t.remove(l.Ino, func(o *Lock) bool { return o.isHeldBy(l) && !o.Write })
	}
	if o := t.test(*l); o != nil {
		if queue && l.Ticket == 0 {
			t.lastTicket++
			l.Ticket = t.lastTicket
			t.add(*l)
		}
		return o, nil
	}
	t.withdraw(l)
	joined := *l
	for _, o := range t.files[l.Ino] { // neighbours of the same kind become one
		if o.mount == 0 && o.isHeldBy(l) && o.Write == l.Write && o.First <= l.Last+1 && l.First <= o.Last+1 {
			joined.First, joined.Last = min(joined.First, o.First), max(joined.Last, o.Last)
		}
	}
	t.release(joined)
	t.add(joined)
	return nil, nil
}

func (l *Lock) isHeldBy(o *Lock) bool {
	return l.Ticket == 0 && l.Owner == o.Owner && l.Flock == o.Flock
}

// Withdraw takes l out of the queue, if it is there.
func (t *Table) Withdraw(l *Lock) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.withdraw(l)
}

func (t *Table) withdraw(l *Lock) bool {
	ticket := l.Ticket
	l.Ticket = 0
	return ticket != 0 && len(t.remove(l.Ino, func(o *Lock) bool { return o.Ticket == ticket })) > 0
}

// Release gives up what l's owner holds in l's range, and reports whether there was any.
func (t *Table) Release(l Lock) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.release(l)
}

func (t *Table) release(l Lock) bool {
	cut := t.remove(l.Ino, func(o *Lock) bool { return o.isHeldBy(&l) && o.meets(&l) })
	for _, o := range cut {
		if before := o; o.First < l.First {
			before.Last = l.First - 1
			t.add(before)
		}
		if after := o; o.Last > l.Last {
			after.First = l.Last + 1
			t.add(after)
		}
	}
	return len(cut) > 0
}

// Close gives up what was taken through a handle, and reports whether there was any.
func (t *Table) Close(ino store.Ino, handle uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.remove(ino, func(o *Lock) bool { return o.Ticket == 0 && o.Handle == handle })) > 0
}

func (t *Table) add(l Lock) {
	if t.files == nil {
		t.files = map[store.Ino][]entry{}
	}
	t.files[l.Ino] = append(t.files[l.Ino], entry{Lock: l})
	t.note(&l, 1)
}

// remove takes out those of this mount's entries that match.
func (t *Table) remove(ino store.Ino, matches func(*Lock) bool) (removed []Lock) {
	t.set(ino, slices.DeleteFunc(t.files[ino], func(e entry) bool {
		gone := e.mount == 0 && matches(&e.Lock)
		if gone {
			removed = append(removed, e.Lock)
			t.note(&e.Lock, -1)
		}
		return gone
	}))
	return removed
}

func (t *Table) set(ino store.Ino, entries []entry) {
	if len(entries) == 0 {
		delete(t.files, ino)
	} else {
		t.files[ino] = entries
	}
}

func (t *Table) note(l *Lock, count int) {
	if l.Ticket == 0 {
		t.held += count
	} else {
		t.queued += count
	}
	t.version++
	t.announce()
}

func (t *Table) announce() {
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

// Report returns this mount's locks for the others to Hear, and their version.
func (t *Table) Report() (report []byte, version uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var own []Lock
	for _, entries := range t.files {
		for _, e := range entries {
			if e.mount == 0 {
				own = append(own, e.Lock)
			}
		}
	}
	report, _ = binary.Append(nil, binary.BigEndian, own) // a Lock is of fixed size
	return report, t.version
}

// Hear replaces the other mounts' locks with those of their reports.
func (t *Table) Hear(reports [][]byte) error {
	theirs := make([][]Lock, len(reports))
	for i, report := range reports {
		theirs[i] = make([]Lock, len(report)/binary.Size(Lock{}))
		if _, err := binary.Decode(report, binary.BigEndian, theirs[i]); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for ino, entries := range t.files {
		t.set(ino, slices.DeleteFunc(entries, func(e entry) bool { return e.mount != 0 }))
	}
	if t.awaited = 0; t.files == nil {
		t.files = map[store.Ino][]entry{}
	}
	for i, all := range theirs {
		for _, l := range all {
			t.files[l.Ino] = append(t.files[l.Ino], entry{l, i + 1})
			if l.Ticket != 0 {
				t.awaited, t.lastTicket = t.awaited+1, max(t.lastTicket, l.Ticket)
			}
		}
	}
	t.announce()
	return nil
}
