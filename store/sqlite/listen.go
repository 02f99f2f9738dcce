package sqlite

import (
	"context"

	"github.com/fsnotify/fsnotify"

	"github.com/fsmount/fsmount/store"
)

// bell is a file beside the database that Ask writes to and listeners watch.
func (s *Store) bell() string { return s.path + "-bell" }

func (s *Store) hint() {
	_ = touch(s.bell(), []byte{'\n'}) // a hint may be lost
}

// Listen implements store.Leases. If the kernel grants no watch, there are no hints.
func (s *Store) Listen(id store.ID, hint func()) (stop func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return func() {}
	}
	if touch(s.bell(), nil) == nil {
		_ = watcher.Add(s.bell())
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		// The kernel takes milliseconds over this, which stop need not wait for.
		defer func() { _ = watcher.Close() }()
		for {
			select {
			case <-watcher.Events:
			case <-watcher.Errors: //nolint:errcheck // events were dropped, so one may have been a hint
			case <-ctx.Done():
				return
			}
			if s.asked(ctx, id) && ctx.Err() == nil {
				hint()
			}
		}
	}()
	return stop
}

// asked tells id's requests from those of the other namespaces, which ring the same bell.
func (s *Store) asked(ctx context.Context, id store.ID) (asked bool) {
	_ = s.view(ctx, id, func(n *namespace) error {
		asked = len(n.requests()) > 0
		return nil
	})
	return asked
}
