package namespace

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fsmount/fsmount/internal/volume/stored"
	"github.com/fsmount/fsmount/store"
)

// The cursors that need no earlier Watch.
const (
	// FromNow watches what happens after Watch has been called.
	FromNow = -1
	// FromStart first reports everything that exists as added.
	FromStart = 0
)

const (
	watchEvery = 100 * time.Millisecond
	// A watcher that is this many commits behind gets their net effect in one step.
	watchBacklog = 256
)

// Change is something that happened to one path.
type Change struct {
	// Cursor resumes a Watch with nothing lost. It moves on at the last change of
	// each commit, so resuming from an earlier one repeats that commit's.
	Cursor int64 `json:"cursor"`
	// Op is "added", "changed" or "removed". A move is a removal and an addition.
	Op   string `json:"op"`
	Path string `json:"path"`
	// Kind, Size and Version are as in FileInfo: the last ones, for a removal.
	Kind    string `json:"kind"`
	Size    int64  `json:"size"`
	Version int64  `json:"version"`
}

// Watch returns the changes after a cursor, from every writer, as they are
// committed. The sequence ends with an error: ctx's, ErrGone if it has fallen
// behind the history that is kept, or ErrNotFound if the namespace is dropped.
func (n *Namespace) Watch(ctx context.Context, since int64) (iter.Seq2[Change, error], error) {
	head, err := n.saved(ctx, "watching")
	if err != nil {
		return nil, err
	}
	w := watcher{vol: stored.Volume{DB: n.db.sessions, Name: n.name.stored}, id: head.ID, cursor: since}
	if since < FromStart {
		w.cursor = head.Seq
	}
	if _, err := w.pending(ctx); err != nil {
		return nil, w.explain(n, err)
	}
	return func(yield func(Change, error) bool) {
		if err := w.run(ctx, yield); err != nil {
			yield(Change{}, w.explain(n, err))
		}
	}, nil
}

type watcher struct {
	vol    stored.Volume
	id     store.ID
	cursor int64
}

func (w *watcher) explain(n *Namespace, err error) error {
	if errors.Is(err, ErrGone) {
		return errorOf(ErrGone, "cursor %d is not in the history that namespace %q retains: watch from 0 to be told of every path again", w.cursor, n.name)
	}
	return n.explain(err)
}

// pending returns the commits to step through next.
func (w *watcher) pending(ctx context.Context) ([]store.Commit, error) {
	if w.cursor == FromStart {
		rows, err := w.vol.DB.Store.Load(ctx, store.Query{ID: w.id})
		if err != nil {
			return nil, err
		}
		return []store.Commit{{Moment: rows.Head.Moment}}, nil
	}
	commits, err := w.vol.DB.Store.Commits(ctx, w.id, w.cursor, watchBacklog)
	switch {
	case err != nil:
		return nil, err
	case len(commits) == 0 || commits[0].Seq != w.cursor:
		return nil, ErrGone
	case len(commits) == watchBacklog:
		return commits[watchBacklog-1:], nil
	}
	return commits[1:], nil
}

// run returns nil only when yield has had enough.
func (w *watcher) run(ctx context.Context, yield func(Change, error) bool) error {
	for {
		commits, err := w.pending(ctx)
		if err != nil {
			return err
		}
		for _, commit := range commits {
			differences, err := w.vol.Changes(ctx, w.id, w.cursor, commit.Seq)
			if errors.Is(err, ErrGone) {
				break // collected just now, and pending tells whether the cursor was
			} else if err != nil {
				return err
			}
			for _, change := range changesOf(differences, w.cursor, commit.Seq) {
				if !yield(change, nil) {
					return nil
				}
			}
			w.cursor = commit.Seq
		}
		if len(commits) > 0 {
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchEvery):
		}
	}
}

func changesOf(differences []stored.Difference, from, to int64) []Change {
	changes := make([]Change, len(differences))
	for i, d := range differences {
		op, info := "changed", d.After
		if d.Before == nil {
			op = "added"
		} else if d.After == nil {
			op, info = "removed", d.Before
		}
		changes[i] = Change{from, op, d.Path, info.Kind(), info.Size, info.Version}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	if len(changes) > 0 {
		changes[len(changes)-1].Cursor = to
	}
	return changes
}
