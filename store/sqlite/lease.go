package sqlite

import (
	"context"
	"errors"

	"github.com/fsmount/fsmount/store"
)

func (n *namespace) beat() {
	n.head.Lease.Beat++
	n.head.Lease.Renewed = n.now
}

func (n *namespace) heldBy(holder store.Token) bool {
	return !holder.IsZero() && n.head.Lease.Holder == holder
}

// Acquire implements store.Leases.
func (s *Store) Acquire(ctx context.Context, id store.ID, c store.Claim) (head store.Head, err error) {
	err = s.update(ctx, durable, id, func(n *namespace) error {
		if lease := &n.head.Lease; !n.heldBy(c.Holder) {
			if lease.Beat != c.Beat {
				return store.ErrFenced
			}
			if !lease.Holder.IsZero() {
				lease.Unclean = true
				n.setPin(store.RecoveryPin(lease.Holder), n.head.Seq, store.RecoveryLife)
			}
			n.exec(`DELETE FROM requests WHERE ns = ? AND kind = ?`, n.key, int(store.Pass))
			if c.Alone {
				n.exec(`DELETE FROM members WHERE ns = ?`, n.key)
				n.count(nil)
			}
			lease.Holder, lease.Kind, lease.Owner, lease.Turn = c.Holder, c.Kind, c.Owner, store.Token{}
			n.beat()
			n.saveHead()
		}
		head = n.head
		return nil
	})
	return head, err
}

var errMustSync = errors.New("this change must be durable")

// Tend implements store.Leases.
func (s *Store) Tend(ctx context.Context, id store.ID, t store.Tending) (head store.Head, requests []store.Request, err error) {
	tend := func(n *namespace) error {
		lease := &n.head.Lease
		if !n.heldBy(t.Holder) {
			return store.ErrFenced
		}
		if t.Reclaim && !lease.Turn.IsZero() {
			if n.durability != durable {
				return errMustSync
			}
			lease.Turn = store.Token{}
		}
		for _, request := range t.Met {
			n.deleteRequest(request)
		}
		if !t.Grant.IsZero() && n.filed(t.Grant) {
			lease.Turn = t.Grant
		}
		if !t.Pass.IsZero() && n.filed(t.Pass) {
			lease.Holder = t.Pass
			n.deleteRequest(t.Pass)
		}
		n.beat()
		n.saveHead()
		head, requests = n.head, n.requests()
		return nil
	}
	// Durability is chosen before a transaction starts, and is seldom needed here.
	if err = errMustSync; t.Pass.IsZero() {
		err = s.update(ctx, lazy, id, tend)
	}
	if errors.Is(err, errMustSync) {
		err = s.update(ctx, durable, id, tend)
	}
	return head, requests, err
}

// Renew implements store.Leases.
func (s *Store) Renew(ctx context.Context, held []store.Holding) ([]store.Renewal, error) {
	outcomes := make([]store.Renewal, len(held))
	return outcomes, s.write(ctx, lazy, func(t *tx) error {
		for i, h := range held {
			n, err := t.byID(h.ID)
			if err != nil || !n.heldBy(h.Holder) || n.head.Seq <= h.Base.Seq && n.head.Moment != h.Base {
				continue
			}
			n.beat()
			n.saveHead()
			if outcomes[i] = store.Renewed; len(n.requests()) > 0 {
				outcomes[i] = store.RenewedAndAsked
			}
		}
		return nil
	})
}

// Release implements store.Leases.
func (s *Store) Release(ctx context.Context, id store.ID, holder store.Token, unclean bool) error {
	return s.update(ctx, durable, id, func(n *namespace) error {
		if n.heldBy(holder) {
			was := n.head.Lease
			n.head.Lease = store.Lease{Beat: was.Beat + 1, Renewed: was.Renewed, Unclean: unclean, Members: was.Members, Attended: was.Attended}
			n.saveHead()
			n.exec(`DELETE FROM requests WHERE ns = ?`, n.key)
		}
		return nil
	})
}

// Ask implements store.Leases.
func (s *Store) Ask(ctx context.Context, id store.ID, r store.Request) error {
	err := s.update(ctx, lazy, id, func(n *namespace) error {
		n.exec(`INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?)`, n.key, r.ID, int(r.Kind), r.Need, n.now.Add(store.RequestLife))
		return nil
	})
	if err == nil {
		s.hint()
	}
	return err
}

// Pending implements store.Leases.
func (s *Store) Pending(ctx context.Context, id store.ID, request store.Token) (head store.Head, filed bool, err error) {
	err = s.view(ctx, id, func(n *namespace) error {
		head, filed = n.head, n.filed(request)
		return nil
	})
	return head, filed, err
}

// Withdraw implements store.Leases.
func (s *Store) Withdraw(ctx context.Context, id store.ID, request store.Token) error {
	return s.update(ctx, lazy, id, func(n *namespace) error {
		n.deleteRequest(request)
		if n.head.Lease.Turn == request {
			n.head.Lease.Turn = store.Token{}
			n.saveHead()
		}
		return nil
	})
}

func (n *namespace) filed(request store.Token) bool {
	return n.exists(`SELECT 1 FROM requests WHERE ns = ? AND id = ? AND expires > ?`, n.key, request, n.now)
}

func (n *namespace) deleteRequest(request store.Token) {
	n.exec(`DELETE FROM requests WHERE ns = ? AND id = ?`, n.key, request)
}

func (n *namespace) requests() (requests []store.Request) {
	for r := range n.rows(`SELECT id, kind, need FROM requests WHERE ns = ? AND expires > ? ORDER BY +rowid`, n.key, n.now) {
		requests = append(requests, store.Request{ID: r.token(0), Kind: store.RequestKind(r.int(1)), Need: r.duration(2)})
	}
	return requests
}
