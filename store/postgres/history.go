package postgres

import (
	"context"
	"time"

	"github.com/fsmount/fsmount/store"
)

// Commits implements store.History.
func (s *Store) Commits(ctx context.Context, id store.ID, from int64, limit int) ([]store.Commit, error) {
	r, err := s.call(ctx, "commits_from", id.Family, id.Namespace, from, int64(limit))
	return r.commits, err
}

// Pin implements store.History.
func (s *Store) Pin(ctx context.Context, id store.ID, name string, seq int64, life time.Duration) error {
	_, err := s.call(ctx, "pin", id.Family, id.Namespace, []byte(name), seq, life)
	return err
}

// Unpin implements store.History.
func (s *Store) Unpin(ctx context.Context, id store.ID, name string) error {
	_, err := s.call(ctx, "unpin", id.Family, id.Namespace, []byte(name))
	return err
}

// Pins implements store.History.
func (s *Store) Pins(ctx context.Context, id store.ID) ([]store.Pin, error) {
	r, err := s.call(ctx, "pins_of", id.Family, id.Namespace)
	return r.pins, err
}

// Collect implements store.History.
func (s *Store) Collect(ctx context.Context, id store.ID, forget []int64) error {
	_, err := s.call(ctx, "collect", id.Family, id.Namespace, forget)
	return err
}

// Footprint implements store.History.
func (s *Store) Footprint(ctx context.Context, id store.ID) (store.Footprint, error) {
	r, err := s.call(ctx, "footprint", id.Family, id.Namespace)
	return r.footprint, err
}
