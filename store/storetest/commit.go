package storetest

import (
	"time"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

var commitTests = []func(*suite){
	commitReplacesLedger, commitTwice, commitChecksInOrder, commitNeedsAuthority, commitByGuest,
	stageAndCommit, stageExpires, unstage, dropIsRemembered, lostStageSparesOthers, contentSentAgain,
}

func commitReplacesLedger(s *suite) {
	m := s.create()
	m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 7)
	m.Ledger.Limits = quota.Limits{MaxBytes: quota.Ceiling, MaxFileBytes: 2, MaxFiles: 3}
	m.Ledger.History, m.Ledger.NextIno, m.Ledger.NextVersion = 1234*time.Millisecond, 1<<40, 1<<41
	before, b := m.head(), m.Batch()
	m.Send(b)
	head := m.head()
	equal(s, head.Ledger, b.Ledger)
	equal(s, head.Moment, store.Moment{Seq: 2, Commit: b.ID})
	equal(s, head.Lease, before.Lease)
	holds(s, head.Changed.After(before.Changed), "Changed advances")
}

func commitTwice(s *suite) {
	m := s.create()
	s.acquire(m)
	blob := m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 7)
	b := m.Batch()
	m.Stage(b, blob)
	m.Send(b)
	must(s, s.peer.Commit(s.ctx, b))

	// By now its authority, its base and its stage are all gone.
	s.acquire(m)
	m.Commit()
	must(s, s.peer.Commit(s.ctx, b))
	m.Verify(store.Query{All: true})
	m.verifyHistory()
}

func commitChecksInOrder(s *suite) {
	m := s.create()
	old := m.Moment
	m.Commit()
	m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 7)
	before, b := m.head(), m.Batch()
	b.Holder, b.Base, b.Stages = store.NewToken(), old, []store.Token{store.NewToken()}
	fails(s, s.store.Commit(s.ctx, b), store.ErrFenced)
	b.Holder = store.Token{}
	for _, b.Base = range []store.Moment{old, {Seq: m.Seq, Commit: store.NewToken()}, {Seq: m.Seq + 1, Commit: m.Moment.Commit}} {
		fails(s, s.store.Commit(s.ctx, b), store.ErrMoved)
	}
	b.Base = m.Moment
	fails(s, s.store.Commit(s.ctx, b), store.ErrStageLost)

	sameHead(s, m.head(), before)
	m.Verify(store.Query{All: true})
	m.verifyHistory()
}

func commitNeedsAuthority(s *suite) {
	m := s.create()
	refused := func(holder, turn store.Token) {
		s.Helper()
		b := m.Batch()
		b.Holder, b.Turn = holder, turn
		fails(s, s.store.Commit(s.ctx, b), store.ErrFenced)
	}
	var none store.Token
	refused(none, store.NewToken())
	former := s.acquire(m).Holder
	lease := s.acquire(m)
	refused(none, none)
	refused(former, none)
	refused(none, m.Holder)

	s.grant(m)
	m.Commit()
	renewed := m.head().Lease
	holds(s, renewed.Beat > lease.Beat+1 && renewed.Renewed.After(lease.Renewed), "a holder's commit renews")
	equal(s, renewed.Turn, none)

	must(s, s.store.Release(s.ctx, m.ID, m.Holder, false))
	refused(m.Holder, none)
}

func commitByGuest(s *suite) {
	m := s.create()
	s.acquire(m)
	turn := s.grant(m)
	lease := m.head().Lease
	guest := func(turn store.Token) *store.Batch {
		b := m.Batch()
		b.Holder, b.Turn = store.Token{}, turn
		return b
	}
	fails(s, s.store.Commit(s.ctx, guest(store.NewToken())), store.ErrFenced)
	m.Send(guest(turn))
	lease.Turn = store.Token{}
	equal(s, m.head().Lease, lease)
	fails(s, s.store.Commit(s.ctx, guest(turn)), store.ErrFenced)

	turn = s.grant(m)
	s.tend(m, store.Tending{Reclaim: true})
	fails(s, s.store.Commit(s.ctx, guest(turn)), store.ErrFenced)
}

func stageAndCommit(s *suite) {
	m := s.create()
	file := m.Make(store.Root, "f", store.TypeRegular)
	blocks := append(m.Blocks(m.Write(file, 0, 20_000)), m.Blocks(m.Write(file, 20_000, 5))...)
	b := m.Batch()
	b.Blocks, b.Stages = nil, []store.Token{store.NewToken()}
	for range 2 {
		must(s, s.peer.Stage(s.ctx, m.ID, b.Stages[0], blocks))
	}
	s.age(store.StageLife - time.Minute)
	m.Collect()
	equal(s, m.footprint(), store.Footprint{Commits: 1, FamilyBytes: 20_005})
	m.Send(b)

	// An attempt that was given up may still arrive.
	must(s, s.peer.Stage(s.ctx, m.ID, b.Stages[0], blocks))
	s.age(store.StageLife)
	m.Collect()
	m.Verify(store.Query{From: file, Content: true})
	m.verifyHistory()
}

func stageExpires(s *suite) {
	m := s.create()
	blob := m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 20_000)
	b := m.Batch()
	m.Stage(b, blob)
	s.age(store.StageLife)
	m.Collect()
	equal(s, s.stored(m, blob), 0)
	fails(s, s.store.Commit(s.ctx, b), store.ErrStageLost)

	must(s, s.store.Stage(s.ctx, m.ID, b.Stages[0], m.Blocks(blob)))
	m.Send(b)
}

func unstage(s *suite) {
	m := s.create()
	file := m.Make(store.Root, "f", store.TypeRegular)
	kept, abandoned := m.Write(file, 0, 10), m.Write(file, 10, 20_000)
	b := m.Batch()
	m.Stage(b, kept)
	m.Stage(b, abandoned)
	must(s, s.store.Unstage(s.ctx, m.ID, b.Stages[1:]))
	equal(s, s.stored(m, kept), 1)
	equal(s, s.stored(m, abandoned), 0)

	must(s, s.store.Stage(s.ctx, m.ID, b.Stages[1], m.Blocks(abandoned)))
	m.Send(b)
	must(s, s.store.Unstage(s.ctx, m.ID, b.Stages))
	m.Verify(store.Query{From: file, Content: true})
}

func dropIsRemembered(s *suite) {
	id := s.create().Fork("fork", 1).ID
	wasDropped := func(id store.ID) bool {
		dropped, err := s.peer.WasDropped(s.ctx, id)
		must(s, err)
		return dropped
	}
	equal(s, wasDropped(id), false)
	must(s, s.store.Drop(s.ctx, id, store.Token{}))
	equal(s, wasDropped(id), true)
	equal(s, wasDropped(store.ID{Family: id.Family, Namespace: id.Namespace + 1}), false)
}

func lostStageSparesOthers(s *suite) {
	m := s.create()
	blob := m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 10)
	b := m.Batch()
	m.Stage(b, blob)
	b.Stages = append(b.Stages, store.NewToken())
	fails(s, s.store.Commit(s.ctx, b), store.ErrStageLost)
	b.Stages = b.Stages[:1]
	m.Send(b)
}

// A writer that died after staging leaves blobs that its successor sends again.
func contentSentAgain(s *suite) {
	m := s.create()
	file := m.Make(store.Root, "f", store.TypeRegular)
	inline, staged := m.Write(file, 0, 10), m.Write(file, 10, 10)
	abandoned, b := m.Batch(), m.Batch()
	m.Stage(abandoned, inline)
	m.Stage(abandoned, staged)
	s.age(store.StageLife)
	m.Stage(b, staged)
	m.Collect()
	equal(s, []int{s.stored(m, inline), s.stored(m, staged)}, []int{0, 1})

	m.Stage(abandoned, inline)
	m.Send(b)
	s.age(store.StageLife)
	m.Collect()
	m.Verify(store.Query{From: file, Content: true})
}
