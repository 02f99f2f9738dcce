package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fsmount/fsmount/store"
)

// attendEvery is how often a member reports. The gaps must be short enough for its watch on the others to count.
const attendEvery = renewEvery / 2

// member is a Holder's place among those that share a namespace. It keeps the
// others told that it lives, what it shows and which locks it has.
type member struct {
	h *Holder
	// nudged asks for a report now, and needsLease for the lease, in order to rejoin or to expel.
	nudged     chan struct{}
	needsLease atomic.Bool
	seen       atomic.Int64
	// sight is the head as last followed. Only hostAll uses it.
	sight store.Head
	// replaces says that it expelled a member on joining.
	replaces bool

	// busy is held during a report, and guards the rest.
	busy     gate
	self     store.Member // as last reported
	reported time.Time
	version  uint64 // of the locks in that report
	watches  map[store.Token]*watch
	dead     []store.Token
	// absent says that it was not among the members when it last looked.
	absent bool
}

func (h *Holder) share(where string) {
	h.member = &member{h: h, nudged: newSignal(), busy: newSignal(), absent: true, self: store.Member{ID: h.token(), Owner: describeOwner(where)}}
	if h.locks == nil {
		h.locks = &Locks{of: &h.resident}
	}
	h.locks.member.Store(h.member)
}

// start is called once the tree is there, and before anything can change it.
func (m *member) start() {
	m.h.tree.LeaveOrphans(len(m.watches) > 0 && !m.replaces)
	m.shown(m.h.tree.Stats().Base.Seq)
	m.h.workers.Go(m.attendAll)
}

// shown notes that the kernel has been told of a commit. It does nothing for a mount that does not share.
func (m *member) shown(seq int64) {
	if m != nil && m.seen.Swap(seq) != seq {
		signal(m.nudged)
	}
}

func (m *member) hint() {
	if m.h.locks.table.Summary().Waits {
		signal(m.nudged)
	}
}

func (m *member) attendAll() {
	h := m.h
	for {
		pause := attendEvery
		if h.locks.table.Summary().Waits { // in case hints are being lost
			pause = followEvery / 4
		}
		select {
		case <-h.life.Done():
			return
		case <-m.nudged:
		case <-time.After(pause):
		}
		start := time.Now()
		err := m.attend(h.life)
		if h.complain(err); err == nil {
			h.tree.InTouch(start.Add(trustSpan))
		}
	}
}

// join is a member's first report with the lease in hand. It also expels those whose stems are given.
func (m *member) join(ctx context.Context, dead []store.Token) error {
	return m.busy.with(ctx, func() error {
		// Joining waits for the disk, so only one that is missing asks for it.
		a := store.Attendance{Holder: m.h.token(), Expel: m.dead, Join: m.absent}
		if err := m.send(ctx, a); err != nil {
			return err
		}
		a.Expel, a.Join = nil, m.absent
		for id := range m.watches {
			if slices.Contains(dead, id.Stem()) {
				a.Expel, m.replaces = append(a.Expel, id), true
			}
		}
		if !a.Join && a.Expel == nil {
			return nil
		}
		return m.send(ctx, a)
	})
}

// report tells the others of this mount's locks, unless they know.
func (m *member) report(ctx context.Context) error {
	return m.busy.with(ctx, func() error {
		if m.h.locks.table.Summary().Version == m.version {
			return nil
		}
		return m.send(ctx, store.Attendance{})
	})
}

// attend hears from the others, and reports if there is anything to say.
func (m *member) attend(ctx context.Context) error {
	return m.busy.with(ctx, func() error {
		var a store.Attendance
		if lease := m.h.lease.Load(); !lease.began.IsZero() {
			a.Holder, a.Expel = lease.token, m.dead
		}
		return m.send(ctx, a)
	})
}

func (m *member) send(ctx context.Context, a store.Attendance) error {
	h, table := m.h, &m.h.locks.table
	self, start := m.self, time.Now()
	var version uint64
	self.Locks, version = table.Report()
	self.Seen = m.seen.Load()
	if a.Join || version != m.version || self.Seen != m.self.Seen || time.Since(m.reported) > attendEvery/2 {
		m.self.Beat++
		self.Beat = m.self.Beat
		// A member that is away has not heard of all who are waiting.
		a.Member, a.Ring = self, version != m.version && (table.Summary().Awaited || h.lease.Load().began.IsZero())
	}
	head, members, err := h.db.forever.Attend(ctx, h.id, a)
	if err != nil {
		return err
	}
	if !a.ID.IsZero() {
		m.self, m.version, m.reported = self, version, start
	}
	return m.hear(head, members)
}

func (m *member) hear(head store.Head, members []store.Member) error {
	h := m.h
	var reports [][]byte
	before, watches := m.dead, map[store.Token]*watch{}
	m.dead, m.absent = nil, true
	for _, other := range members {
		if other.ID == m.self.ID {
			m.absent = false
			continue
		}
		w := m.watches[other.ID]
		if w == nil {
			w = &watch{}
		}
		watches[other.ID], reports = w, append(reports, other.Locks)
		if w.isStill(other.Beat) && head.Now.Sub(other.Renewed) >= leaseLife {
			m.dead = append(m.dead, other.ID)
		}
	}
	m.watches = watches
	if m.absent && h.locks.table.Summary().Holds {
		h.fail(fmt.Errorf("%w: this mount was silent for too long, or was taken over, and its file locks have been freed", ErrLost))
		return h.Err()
	}
	if slices.ContainsFunc(before, func(id store.Token) bool { return watches[id] == nil }) {
		h.tree.LeaveOrphans(false) // some may have been a dead member's
	}
	needed := m.absent || len(m.dead) > 0
	if m.needsLease.Store(needed); needed {
		signal(h.wanted)
	}
	return h.locks.table.Hear(reports)
}

// quit leaves the queue, the lease and the members, of a session that has ended.
func (m *member) quit(ctx context.Context) error {
	ctx, cancel := tidying(ctx)
	defer cancel()
	s, id := m.h.db.Store, m.h.id
	_, _, err := s.Attend(ctx, id, store.Attendance{Member: store.Member{ID: m.self.ID}, Quit: true, Ring: true})
	return errors.Join(err, s.Withdraw(ctx, id, m.h.token()), s.Release(ctx, id, m.h.token(), false))
}
