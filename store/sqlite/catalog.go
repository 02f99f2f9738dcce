package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/fsmount/fsmount/store"
)

// Create implements store.Catalog.
func (s *Store) Create(ctx context.Context, seed store.Seed) (head store.Head, err error) {
	err = s.write(ctx, durable, func(t *tx) error {
		n, missing := t.byName(seed.Name)
		if missing != nil {
			n = t.addNamespace(seed.Namespace, seed)
			n.addInode(seed.Root)
		}
		head = n.head
		return nil
	})
	return head, err
}

func (t *tx) addNamespace(family int64, seed store.Seed) *namespace {
	n := &namespace{tx: t, head: store.Head{
		Name:    seed.Name,
		ID:      store.ID{Family: family, Namespace: seed.Namespace},
		Moment:  store.Moment{Seq: 1, Commit: seed.Commit},
		Ledger:  seed.Ledger,
		Changed: t.now,
		Now:     t.now,
		Lease:   store.Lease{Renewed: t.now},
	}}
	t.exec(`INSERT INTO namespaces (`+stateColumns+`, name, family, namespace) VALUES (`+stateParams+`, ?, ?, ?)`,
		n.state(seed.Name, family, seed.Namespace)...)
	n.key = t.db.LastInsertRowID()
	n.recordCommit(seed.Author)
	return n
}

// Fork implements store.Catalog.
func (s *Store) Fork(ctx context.Context, from store.ID, seq int64, seed store.Seed) (head store.Head, err error) {
	err = s.write(ctx, durable, func(t *tx) error {
		if taken, missing := t.byName(seed.Name); missing == nil {
			if taken.head.ID.Namespace != seed.Namespace {
				return fmt.Errorf("namespace %q %w", seed.Name, store.ErrExists)
			}
			head = taken.head
			return nil
		}
		source, err := t.byID(from)
		if err != nil {
			return err
		}
		commit, err := source.retained(seq)
		if err != nil {
			return err
		}
		seed.Ledger = source.head.Ledger
		seed.Ledger.Usage = commit.Usage
		fork := t.addNamespace(from.Family, seed)
		// INSERT ... SELECT from the same table would first gather every row in memory.
		source.everyRow(seq, fork.addInode, fork.addEntry, fork.addExtent)
		head = fork.head
		return nil
	})
	return head, err
}

// List implements store.Catalog.
func (s *Store) List(ctx context.Context, prefix string) (heads []store.Head, err error) {
	err = s.read(ctx, func(t *tx) error {
		for r := range t.rows(selectNamespaces+`WHERE name >= ? ORDER BY name`, prefix) {
			n := t.scanNamespace(r)
			if !strings.HasPrefix(n.head.Name, prefix) {
				break
			}
			heads = append(heads, n.head)
		}
		return nil
	})
	return heads, err
}

// Drop implements store.Catalog. If it is cut short once the namespace is gone,
// the next Collect or Drop of any namespace deletes the rest of the content.
func (s *Store) Drop(ctx context.Context, id store.ID, holder store.Token) error {
	err := s.update(ctx, durable, id, func(n *namespace) error {
		if n.head.Lease.Holder != holder {
			return store.ErrFenced
		}
		for _, table := range []string{"extents", "staged_blobs"} {
			n.exec(`INSERT OR IGNORE INTO released_blobs SELECT family, blob FROM `+table+` WHERE ns = ?`, n.key)
		}
		for _, table := range []string{"inodes", "entries", "extents", "staged_blobs", "stages", "pins", "requests", "members", "commits", "forgotten", "namespaces"} {
			n.exec(`DELETE FROM `+table+` WHERE ns = ?`, n.key)
		}
		n.exec(`DELETE FROM dropped WHERE expires < ?`, n.now)
		n.exec(`INSERT OR IGNORE INTO dropped VALUES (?, ?, ?)`, id.Family, id.Namespace, n.now.Add(store.RecoveryLife))
		return nil
	})
	if err != nil {
		return err
	}
	return s.reclaim(ctx)
}

// WasDropped implements store.Catalog.
func (s *Store) WasDropped(ctx context.Context, id store.ID) (dropped bool, err error) {
	err = s.read(ctx, func(t *tx) error {
		dropped = t.exists(`SELECT 1 FROM dropped WHERE family = ? AND namespace = ?`, id.Family, id.Namespace)
		return nil
	})
	return dropped, err
}
