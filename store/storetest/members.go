package storetest

import "github.com/fsmount/fsmount/store"

var memberTests = []func(*suite){onlyTheHolderAdmits, lateReportsAreIgnored, claimAlone, passLease}

func (s *suite) attend(m *Model, a store.Attendance) []store.Member {
	s.Helper()
	head, members, err := s.store.Attend(s.ctx, m.ID, a)
	must(s, err)
	sameHead(s, head, m.head())
	equal(s, head.Lease.Members, len(members))
	for _, member := range members {
		holds(s, !member.Renewed.After(head.Lease.Attended), "Attended is the latest report")
	}
	return members
}

func (s *suite) join(m *Model) store.Member {
	s.Helper()
	member := store.Member{ID: store.NewToken(), Owner: "host \xff'", Beat: 1}
	s.attend(m, store.Attendance{Holder: m.Holder, Join: true, Member: member})
	return member
}

func onlyTheHolderAdmits(s *suite) {
	m := s.create()
	s.join(m)
	equal(s, len(s.attend(m, store.Attendance{})), 0)
	s.acquire(m)
	first, second := s.join(m), s.join(m)
	equal(s, len(s.attend(m, store.Attendance{Holder: store.NewToken(), Expel: []store.Token{first.ID}})), 2)
	left := s.attend(m, store.Attendance{Holder: m.Holder, Expel: []store.Token{first.ID}})
	second.Renewed = left[0].Renewed
	equal(s, left, []store.Member{second})
	first.Beat++
	equal(s, s.attend(m, store.Attendance{Member: first}), left)

	must(s, s.store.Release(s.ctx, m.ID, m.Holder, false))
	m.Holder = store.Token{}
	equal(s, s.attend(m, store.Attendance{Ring: true}), left)
	equal(s, len(s.attend(m, store.Attendance{Member: second, Quit: true})), 0)
	holds(s, m.head().Lease.Attended.IsZero(), "nobody attends")
}

func lateReportsAreIgnored(s *suite) {
	m := s.create()
	s.acquire(m)
	member := s.join(m)
	joined := m.head().Lease.Attended
	member.Beat, member.Seen, member.Locks = 3, 7, []byte{0, 0xff}
	newer := s.attend(m, store.Attendance{Member: member})
	member.Renewed = newer[0].Renewed
	equal(s, newer, []store.Member{member})
	holds(s, member.Renewed.After(joined), "a report renews")
	member.Beat, member.Locks = 2, nil
	equal(s, s.attend(m, store.Attendance{Holder: m.Holder, Join: true, Member: member}), newer)
}

func claimAlone(s *suite) {
	m := s.create()
	s.acquire(m)
	s.join(m)
	equal(s, s.acquire(m).Members, 1)
	m.Holder = store.NewToken()
	head, err := s.store.Acquire(s.ctx, m.ID, store.Claim{Holder: m.Holder, Beat: m.head().Lease.Beat, Alone: true})
	must(s, err)
	equal(s, head.Lease.Members, 0)
	equal(s, len(s.attend(m, store.Attendance{})), 0)
}

func passLease(s *suite) {
	m := s.create()
	first := s.acquire(m)
	heir, next := first.Holder.Successor(), store.NewToken()
	lease, _ := s.tend(m, store.Tending{Pass: heir})
	equal(s, lease.Holder, first.Holder)

	for _, id := range []store.Token{heir, next} {
		must(s, s.peer.Ask(s.ctx, m.ID, store.Request{ID: id, Kind: store.Pass}))
	}
	guest := s.ask(m)
	lease, requests := s.tend(m, store.Tending{Pass: heir})
	equal(s, lease.Holder, heir)
	equal(s, requests, []store.Request{{ID: next, Kind: store.Pass}, {ID: guest, Kind: store.Yield}})
	_, _, err := s.store.Tend(s.ctx, m.ID, store.Tending{Holder: first.Holder})
	fails(s, err, store.ErrFenced)

	s.acquire(m)
	equal(s, s.pinned(m), map[string]int64{store.RecoveryPin(first.Holder): 1})
	holds(s, !s.pending(m, next) && s.pending(m, guest), "a claim ends only the requests to pass")
}
