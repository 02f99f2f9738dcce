package session

import (
	"context"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// Fork makes a namespace that holds what another did at a commit, less the deleted files that were still open.
func (db *DB) Fork(ctx context.Context, from store.ID, seq int64, name string) error {
	head, err := db.Store.Fork(ctx, from, seq, db.seed(name, quota.Limits{}))
	if err != nil {
		return err
	}
	// A mount that has got in first sweeps for itself.
	if err := db.sweep(ctx, head.ID, store.Token{}); !isContention(err) {
		return err
	}
	return nil
}
