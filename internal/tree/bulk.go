package tree

import (
	"context"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/store"
)

// AsOne makes the changes of steps count as one, in a tree that no one else is
// using. The quota admits their net effect, in which a deleted file takes no
// room, and a file that has lost its last name can be given another until steps
// returns. After an error the tree must be discarded.
func (t *Tree) AsOne(steps func() error) error {
	t.mu.Lock()
	before, earlier, keep := t.ledger.Usage, maps.Clone(t.orphans), t.opts.KeepOrphans
	t.netting, t.opts.KeepOrphans = true, true
	t.mu.Unlock()

	err := steps()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.netting, t.opts.KeepOrphans = false, keep
	if err != nil {
		return err
	}
	growth := t.ledger.Usage.Minus(before)
	for ino, n := range t.orphans {
		if earlier[ino] == nil {
			growth = growth.Minus(n.Usage())
		}
	}
	t.reapAll()
	return t.ledger.Limits.Admit(before, growth)
}

// LoadMany brings in directories with all their names, and inodes with their extents, in few queries.
func (t *Tree) LoadMany(ctx context.Context, dirs, inodes []store.Ino) error {
	var queries []store.Query
	for some := range slices.Chunk(slices.Concat(dirs, inodes), 8*dirsPerQuery) {
		queries = append(queries, store.Query{Inodes: some})
	}
	for some := range slices.Chunk(dirs, dirsPerQuery) {
		queries = append(queries, store.Query{Dirs: some})
	}
	for _, q := range queries {
		t.mu.Lock()
		w := t.load(q, nil, nil)
		t.mu.Unlock()
		if err := w.finish(ctx); err != nil {
			return err
		}
	}
	return nil
}
