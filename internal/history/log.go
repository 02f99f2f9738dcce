package history

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/store"
)

// Entry is a retained moment, and how it came about.
type Entry struct {
	Moment
	// Writer is the host that made the commit, and Label what it was told to record.
	Writer string `json:"writer"`
	Label  string `json:"label"`
	// Snapshots are the moment's names.
	Snapshots []string `json:"snapshots"`
	// Changes lead here from the retained moment before, which Previous stands for. The oldest has neither.
	Changes  []Change `json:"changes"`
	Previous string   `json:"previous,omitempty"`
	// Forgotten counts the moments in between that are gone. Their changes, whoever made them, are included.
	Forgotten int64 `json:"forgotten,omitempty"`
}

// Log returns the retained moments, newest first and at most limit of them unless
// that is zero. With a path, it returns those that changed it or anything under it.
func (p *Past) Log(ctx context.Context, path string, limit int) ([]Entry, error) {
	candidate, err := p.candidates(ctx, path)
	if err != nil {
		return nil, err
	}
	pins, err := p.pins(ctx)
	if err != nil {
		return nil, err
	}
	entries := []Entry{}
	for upTo := p.head.Seq; upTo > 0 && (limit == 0 || len(entries) < limit); {
		if upTo, err = candidate(upTo); err != nil {
			return nil, err
		}
		pair, err := p.db.Store.CommitsBack(ctx, p.head.ID, upTo, 2)
		if err != nil || len(pair) == 0 {
			return entries, err
		}
		entry, relevant, err := p.entry(ctx, pair, path)
		if errors.Is(err, store.ErrGone) || errors.Is(err, content.ErrMissing) {
			// Nothing is pinned for a log, so a moment can be collected under it.
			if now, _ := p.db.Store.CommitsBack(ctx, p.head.ID, upTo, 2); len(now) != len(pair) || now[len(now)-1].Seq != pair[len(pair)-1].Seq {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		for _, pin := range pins {
			if pin.Seq == entry.Seq {
				entry.Snapshots = append(entry.Snapshots, pin.Name)
			}
		}
		if upTo = entry.Seq - entry.Forgotten - 1; relevant {
			entries = append(entries, entry)
		}
		if len(pair) == 1 {
			break
		}
	}
	return entries, nil
}

// entry describes a commit, which is followed by the one before it unless it is the oldest.
func (p *Past) entry(ctx context.Context, pair []store.Commit, path string) (e Entry, relevant bool, err error) {
	c := pair[0]
	e = Entry{Moment: momentOf(c), Writer: c.Writer, Label: c.Label, Snapshots: []string{}, Changes: []Change{}}
	if len(pair) == 1 {
		relevant, err = p.exists(ctx, c.Seq, path)
		return e, relevant, err
	}
	_, changes, err := p.changes(ctx, pair[1].Seq, c.Seq, path)
	e.Changes, e.Previous, e.Forgotten = exported(changes), refOf(pair[1].Seq), c.Seq-pair[1].Seq-1
	return e, path == "" || len(changes) > 0, err
}

// candidates returns a function that skips back from a commit to the newest that may concern path, or to zero.
func (p *Past) candidates(ctx context.Context, path string) (func(upTo int64) (int64, error), error) {
	if path == "" {
		return func(upTo int64) (int64, error) { return upTo, nil }, nil
	}
	t, err := p.trace(ctx, p.head.ID, path)
	if err != nil {
		return nil, err
	}
	if len(t.tops) == 0 {
		return nil, refuse(fs.ErrNotExist, "%q not found, either now or at any retained moment", path)
	}
	versions, err := p.versions(ctx, t, false)
	var events []int64
	for _, top := range t.tops {
		events = append(events, top.Born, top.Died)
	}
	for i := range versions.Inodes {
		events = append(events, versions.Inodes[i].Born, versions.Inodes[i].Died)
	}
	slices.Sort(events)
	return func(upTo int64) (int64, error) {
		i, _ := slices.BinarySearch(events, upTo+1)
		if i == 0 {
			return 0, nil
		}
		c, err := p.atOrAfter(ctx, events[i-1])
		return min(c.Seq, upTo), err
	}, err
}
