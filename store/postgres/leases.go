package postgres

import (
	"context"

	"github.com/fsmount/fsmount/store"
)

// Acquire implements store.Leases.
func (s *Store) Acquire(ctx context.Context, id store.ID, c store.Claim) (store.Head, error) {
	r, err := s.callLocking(ctx, "acquire", id, c.Holder, int64(c.Kind), []byte(c.Owner), c.Beat, c.Alone,
		[]byte(store.RecoveryPrefix), store.RecoveryLife)
	return r.Head, err
}

// Tend implements store.Leases.
func (s *Store) Tend(ctx context.Context, id store.ID, t store.Tending) (store.Head, []store.Request, error) {
	r, err := s.callLocking(ctx, "tend", id, t.Holder, t.Reclaim, t.Met, t.Grant, t.Pass)
	return r.Head, r.requests, err
}

// Renew implements store.Leases.
func (s *Store) Renew(ctx context.Context, held []store.Holding) ([]store.Renewal, error) {
	var numbers []int64
	var holders, bases []store.Token
	for _, h := range held {
		numbers = append(numbers, h.ID.Family, h.ID.Namespace, h.Base.Seq)
		holders, bases = append(holders, h.Holder), append(bases, h.Base.Commit)
	}
	r, err := s.call(ctx, "renew", numbers, holders, bases)
	return r.renewals, err
}

// Release implements store.Leases.
func (s *Store) Release(ctx context.Context, id store.ID, holder store.Token, unclean bool) error {
	_, err := s.callLocking(ctx, "release", id, holder, unclean)
	return err
}

// Ask implements store.Leases.
func (s *Store) Ask(ctx context.Context, id store.ID, r store.Request) error {
	_, err := s.call(ctx, "ask", id.Family, id.Namespace, r.ID, int64(r.Kind), r.Need, store.RequestLife)
	return err
}

// Pending implements store.Leases.
func (s *Store) Pending(ctx context.Context, id store.ID, request store.Token) (store.Head, bool, error) {
	r, err := s.call(ctx, "pending", id.Family, id.Namespace, request)
	return r.Head, len(r.requests) > 0, err
}

// Withdraw implements store.Leases.
func (s *Store) Withdraw(ctx context.Context, id store.ID, request store.Token) error {
	_, err := s.callLocking(ctx, "withdraw", id, request)
	return err
}

// Attend implements store.Leases.
func (s *Store) Attend(ctx context.Context, id store.ID, a store.Attendance) (store.Head, []store.Member, error) {
	r, err := s.callLocking(ctx, "attend", id, a.Holder, a.Expel, a.Join, a.ID, []byte(a.Owner), a.Beat, a.Seen, a.Locks, a.Quit, a.Ring)
	return r.Head, r.members, err
}

// Listen implements store.Leases.
func (s *Store) Listen(id store.ID, hint func()) (stop func()) {
	return s.listener.Listen(id.Namespace, hint, s.listener.run)
}
