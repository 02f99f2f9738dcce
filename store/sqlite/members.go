package sqlite

import (
	"context"
	"time"

	"github.com/fsmount/fsmount/store"
)

// Attend implements store.Leases.
func (s *Store) Attend(ctx context.Context, id store.ID, a store.Attendance) (head store.Head, members []store.Member, err error) {
	look := func(n *namespace) error {
		head, members = n.head, n.members()
		return nil
	}
	d := lazy
	if a.Join || len(a.Expel) > 0 {
		d = durable
	}
	if a.ID.IsZero() && len(a.Expel) == 0 {
		err = s.view(ctx, id, look)
	} else {
		err = s.update(ctx, d, id, func(n *namespace) error {
			n.attend(a)
			return look(n)
		})
	}
	if err == nil && a.Ring {
		s.hint()
	}
	return head, members, err
}

func (n *namespace) attend(a store.Attendance) {
	remove := func(member store.Token) { n.exec(`DELETE FROM members WHERE ns = ? AND id = ?`, n.key, member) }
	if n.heldBy(a.Holder) {
		for _, member := range a.Expel {
			remove(member)
		}
		if a.Join {
			n.exec(`INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?, 0, '', x'')`, n.key, a.ID, a.Beat-1, n.now)
		}
	}
	n.exec(`UPDATE members SET (beat, renewed, seen, owner, locks) = (?1, ?2, ?3, ?4, ?5) WHERE ns = ?6 AND id = ?7 AND beat < ?1`,
		a.Beat, n.now, a.Seen, a.Owner, raw(a.Locks), n.key, a.ID)
	if a.Quit {
		remove(a.ID)
	}
	n.count(n.members())
	n.saveHead()
}

func (n *namespace) members() (members []store.Member) {
	for r := range n.rows(`SELECT id, owner, beat, renewed, seen, locks FROM members WHERE ns = ? ORDER BY id`, n.key) {
		members = append(members, store.Member{
			ID: r.token(0), Owner: r.text(1), Beat: r.int(2), Renewed: r.time(3), Seen: r.int(4), Locks: append([]byte(nil), r.text(5)...),
		})
	}
	return members
}

// count sums up the members in the head.
func (n *namespace) count(members []store.Member) {
	lease := &n.head.Lease
	lease.Members, lease.Attended = len(members), time.Time{}
	for _, m := range members {
		if m.Renewed.After(lease.Attended) {
			lease.Attended = m.Renewed
		}
	}
}
