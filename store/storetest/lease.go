package storetest

import (
	"sync/atomic"
	"time"

	"github.com/fsmount/fsmount/store"
)

var leaseTests = []func(*suite){
	acquireFreeLease, acquireDisplaces, tendRenews, tendInOrder, renewMany, releaseFrees,
	requestsOldestFirst, requestsExpire, withdrawEndsOwnTurn, listenHints,
}

// acquire gives the lease to a new holder, as whom m then commits.
func (s *suite) acquire(m *Model) store.Lease { return s.acquireAs(m, store.NewToken()) }

func (s *suite) acquireAs(m *Model, holder store.Token) store.Lease {
	s.Helper()
	head, err := s.store.Acquire(s.ctx, m.ID, store.Claim{Holder: holder, Owner: "someone", Beat: m.head().Lease.Beat})
	must(s, err)
	m.Holder = holder
	return head.Lease
}

func (s *suite) tend(m *Model, t store.Tending) (store.Lease, []store.Request) {
	s.Helper()
	t.Holder = m.Holder
	head, requests, err := s.store.Tend(s.ctx, m.ID, t)
	must(s, err)
	sameHead(s, head, m.head())
	return head.Lease, requests
}

func (s *suite) ask(m *Model) store.Token {
	s.Helper()
	request := store.NewToken()
	must(s, s.peer.Ask(s.ctx, m.ID, store.Request{ID: request, Kind: store.Yield}))
	return request
}

// grant opens a turn for a new request.
func (s *suite) grant(m *Model) store.Token {
	s.Helper()
	request := s.ask(m)
	lease, _ := s.tend(m, store.Tending{Grant: request})
	equal(s, lease.Turn, request)
	return request
}

func (s *suite) pending(m *Model, request store.Token) bool {
	s.Helper()
	head, filed, err := s.peer.Pending(s.ctx, m.ID, request)
	must(s, err)
	sameHead(s, head, m.head())
	return filed
}

func acquireFreeLease(s *suite) {
	m := s.create()
	claim := store.Claim{Holder: store.NewToken(), Kind: store.Brief, Owner: "host \xff'\x00", Beat: m.head().Lease.Beat + 1}
	fails(s, errorOf(s.store.Acquire(s.ctx, m.ID, claim)), store.ErrFenced)
	claim.Beat--
	head, err := s.store.Acquire(s.ctx, m.ID, claim)
	must(s, err)
	sameHead(s, head, m.head())
	equal(s, head.Lease, store.Lease{Holder: claim.Holder, Kind: store.Brief, Owner: claim.Owner, Beat: head.Lease.Beat, Renewed: head.Lease.Renewed})
	holds(s, head.Lease.Beat > claim.Beat && head.Lease.Renewed.After(head.Changed), "acquiring renews")
	equal(s, len(s.pins(m)), 0)

	again, err := s.peer.Acquire(s.ctx, m.ID, claim)
	must(s, err)
	sameHead(s, again, head)
}

func acquireDisplaces(s *suite) {
	m := s.create()
	first := s.acquire(m)
	m.Commit()
	s.grant(m)
	fails(s, errorOf(s.peer.Acquire(s.ctx, m.ID, store.Claim{Holder: store.NewToken(), Beat: first.Beat})), store.ErrFenced)

	second := s.acquire(m)
	holds(s, second.Unclean && second.Turn.IsZero(), "displacing is unclean and ends the turn")
	pins := s.pins(m)
	equal(s, len(pins), 1)
	equal(s, pins[0], store.Pin{Name: store.RecoveryPin(first.Holder), Seq: 2, Made: pins[0].Made, Expires: pins[0].Expires})
	near(s, pins[0].Expires, second.Renewed.Add(store.RecoveryLife))

	// A holder that came back has a later base.
	s.acquireAs(m, first.Holder)
	m.Commit()
	s.acquire(m)
	equal(s, s.pinned(m), map[string]int64{store.RecoveryPin(second.Holder): 2, store.RecoveryPin(first.Holder): 3})
}

func tendRenews(s *suite) {
	m := s.create()
	_, _, err := s.store.Tend(s.ctx, m.ID, store.Tending{})
	fails(s, err, store.ErrFenced)
	before := s.acquire(m)
	request := s.ask(m)
	_, _, err = s.store.Tend(s.ctx, m.ID, store.Tending{Holder: store.NewToken(), Met: []store.Token{request}})
	fails(s, err, store.ErrFenced)
	equal(s, m.head().Lease, before)

	after, requests := s.tend(m, store.Tending{})
	holds(s, after.Beat > before.Beat && after.Renewed.After(before.Renewed), "tending renews")
	equal(s, len(requests), 1)
}

func tendInOrder(s *suite) {
	m := s.create()
	s.acquire(m)
	first, second := s.grant(m), s.ask(m)
	lease, _ := s.tend(m, store.Tending{})
	equal(s, lease.Turn, first)
	lease, requests := s.tend(m, store.Tending{Reclaim: true, Met: []store.Token{first, store.NewToken()}, Grant: second})
	equal(s, lease.Turn, second)
	equal(s, requests, []store.Request{{ID: second, Kind: store.Yield}})
	lease, requests = s.tend(m, store.Tending{Reclaim: true, Met: []store.Token{second}, Grant: second})
	holds(s, lease.Turn.IsZero() && len(requests) == 0, "a request that is met gets no turn")
}

func renewMany(s *suite) {
	var held []store.Holding
	var models []*Model
	for _, name := range []string{"quiet", "asked", "ahead", "displaced", "rewound", "rewritten"} {
		m := Create(s.T, s.store, name)
		s.acquire(m)
		models, held = append(models, m), append(held, store.Holding{ID: m.ID, Holder: m.Holder, Base: m.head().Moment})
	}
	s.ask(models[1])
	models[2].Commit()
	s.acquire(models[3])
	held[4].Base = store.Moment{Seq: 2, Commit: store.NewToken()}
	held[5].Base.Commit = store.NewToken()
	var before []store.Lease
	for _, m := range models {
		before = append(before, m.head().Lease)
	}
	outcomes, err := s.store.Renew(s.ctx, append(held, store.Holding{ID: store.ID{Family: 1, Namespace: 1}, Holder: store.NewToken()}))
	must(s, err)
	equal(s, outcomes, []store.Renewal{store.Renewed, store.RenewedAndAsked, store.Renewed, 0, 0, 0, 0})
	for i, m := range models {
		after := m.head().Lease
		equal(s, after.Beat > before[i].Beat && after.Renewed.After(before[i].Renewed), outcomes[i] != store.NotRenewed)
	}
}

func releaseFrees(s *suite) {
	m := s.create()
	for _, unclean := range []bool{true, false} {
		equal(s, s.acquire(m).Unclean, !unclean) // as the last round left it
		request := s.grant(m)
		held := m.head().Lease
		must(s, s.peer.Release(s.ctx, m.ID, store.NewToken(), true))
		equal(s, m.head().Lease, held)
		holds(s, s.pending(m, request), "a stranger's release spares requests")

		must(s, s.peer.Release(s.ctx, m.ID, m.Holder, unclean))
		free := m.head().Lease
		equal(s, free, store.Lease{Beat: free.Beat, Renewed: free.Renewed, Unclean: unclean})
		holds(s, free.Beat > held.Beat && !s.pending(m, request), "releasing raises Beat and deletes requests")
		for _, holder := range []store.Token{m.Holder, {}} {
			must(s, s.peer.Release(s.ctx, m.ID, holder, !unclean))
			equal(s, m.head().Lease, free)
		}
	}
}

func requestsOldestFirst(s *suite) {
	m := s.create()
	s.acquire(m)
	s.ask(m.Fork("fork", 1))
	var want []store.Request
	for i := range 6 {
		want = append(want, store.Request{ID: store.Token{byte(9 - i)}, Kind: store.RequestKind(i % 3), Need: time.Duration(i) * time.Millisecond})
		must(s, s.peer.Ask(s.ctx, m.ID, want[i]))
	}
	must(s, s.peer.Ask(s.ctx, m.ID, store.Request{ID: want[0].ID, Kind: store.Leave, Need: time.Hour}))
	_, got := s.tend(m, store.Tending{})
	equal(s, got, want)
}

func requestsExpire(s *suite) {
	m := s.create()
	s.acquire(m)
	request := s.ask(m)
	s.age(store.RequestLife / 2)
	must(s, s.peer.Ask(s.ctx, m.ID, store.Request{ID: request}))
	m.Collect()
	holds(s, s.pending(m, request), "a request outlives half its life")
	s.age(store.RequestLife / 2)
	lease, requests := s.tend(m, store.Tending{Grant: request})
	holds(s, !s.pending(m, request) && len(requests) == 0 && lease.Turn.IsZero(), "an expired request counts for nothing")
	m.Collect()
	s.age(-store.RequestLife)
	holds(s, !s.pending(m, request), "collection deletes an expired request")
}

func withdrawEndsOwnTurn(s *suite) {
	m := s.create()
	s.acquire(m)
	granted, waiting := s.grant(m), s.ask(m)
	must(s, s.peer.Withdraw(s.ctx, m.ID, waiting))
	holds(s, !s.pending(m, waiting) && s.pending(m, granted) && m.head().Lease.Turn == granted, "only the request goes")
	for range 2 {
		must(s, s.peer.Withdraw(s.ctx, m.ID, granted))
		holds(s, !s.pending(m, granted) && m.head().Lease.Turn.IsZero(), "the turn goes with its request")
	}
}

func listenHints(s *suite) {
	m := s.create()
	if s.db.Deaf {
		defer s.store.Listen(m.ID, func() {})()
		holds(s, s.pending(m, s.ask(m)), "listening in vain leaves the store usable")
		return
	}
	listen := func() (hinted func(), count *atomic.Int64, stop func()) {
		count = new(atomic.Int64)
		// A hint may be lost, as while the listener connects, so this asks until one comes.
		return func() {
			for seen, start := count.Load(), time.Now(); count.Load() == seen; time.Sleep(5 * time.Millisecond) {
				holds(s, time.Since(start) < 20*time.Second, "a hint comes")
				s.ask(m)
			}
		}, count, s.store.Listen(m.ID, func() { count.Add(1) })
	}
	first, firstCount, stopFirst := listen()
	second, _, stopSecond := listen()
	defer stopSecond()
	for range 3 {
		first()
	}
	stopFirst()
	stopped := firstCount.Load()
	for range 3 {
		second()
	}
	equal(s, firstCount.Load(), stopped)
}
