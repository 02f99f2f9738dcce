package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fsmount/fsmount/store"
)

const (
	// commitsPerPage bounds the commits that are looked at, and given up, at once.
	commitsPerPage = 5000
	// History may have a row for each rowCost of max-bytes. However small that is, it has
	// rowsPerFile for each of max-files, so that deleting everything can be undone, and fewRows.
	rowCost     = 200
	rowsPerFile = 10
	fewRows     = 10_000
)

// retention gives up the moments of one namespace that its history setting and its size do not allow.
type retention struct {
	store store.Store
	head  store.Head
	// lastStart is the moment of a MountPin that no longer binds, or zero. It goes with age like any
	// other, but is never thinned out: however briefly it lasted, it undoes all that the mount did.
	lastStart int64
}

// past is a moment that has been replaced.
type past struct {
	seq       int64
	from, end int64 // in microseconds, to keep millions of them small
}

func (m past) lasted() time.Duration { return time.Duration(m.end-m.from) * time.Microsecond }

// pages visits, oldest first, the moments that had been replaced by the given time.
// It returns the first that had not.
func (r retention) pages(ctx context.Context, by time.Time, visit func([]past) error) (kept int64, err error) {
	// The first look is small, since mostly there is nothing to do.
	for limit := 16; ; limit = commitsPerPage {
		page, err := r.store.Commits(ctx, r.head.ID, kept, limit)
		if err != nil || len(page) == 0 {
			return kept, err
		}
		var moments []past
		for i, c := range page[:len(page)-1] {
			end := cmp.Or(c.Until, page[i+1].At)
			if end.After(by) {
				break
			}
			moments = append(moments, past{c.Seq, c.At.UnixMicro(), end.UnixMicro()})
		}
		kept = page[len(moments)].Seq
		if err := visit(moments); err != nil || len(moments) < limit-1 {
			return kept, err
		}
	}
}

func (r retention) forget(ctx context.Context, moments []past) error {
	seqs := make([]int64, len(moments))
	for i, m := range moments {
		seqs[i] = m.seq
	}
	if slices.Contains(seqs, r.lastStart) {
		if err := r.store.Unpin(ctx, r.head.ID, store.MountPin); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return r.store.Collect(ctx, r.head.ID, seqs)
}

// expire gives up the moments that had been replaced by the given time.
func (r retention) expire(ctx context.Context, by time.Time) error {
	_, err := r.pages(ctx, by, func(moments []past) error { return r.forget(ctx, moments) })
	return err
}

// bound gives up moments that had been replaced by the given time, until they fit.
// What the later ones and snapshots hold is not counted: no sacrifice could free it.
func (r retention) bound(ctx context.Context, by time.Time) error {
	if over, err := r.isOver(ctx, r.head.Seq); err != nil || !over {
		return err
	}
	var moments []past
	kept, err := r.pages(ctx, by, func(page []past) error {
		moments = append(moments, page...)
		return nil
	})
	if err != nil {
		return err
	}
	pins, err := r.store.Pins(ctx, r.head.ID)
	if err != nil {
		return err
	}
	for _, pin := range pins {
		if pin.Name == store.MountPin && pin.Seq == r.lastStart {
			continue
		}
		if i, found := slices.BinarySearchFunc(moments, pin.Seq, func(m past, seq int64) int { return cmp.Compare(m.seq, seq) }); found {
			moments = slices.Delete(moments, i, i+1)
		}
	}
	for _, round := range roundsOfSacrifice(moments, r.lastStart) {
		// Each measurement is costly, so the steps between them grow, but never take all that is left.
		for given := 0; given < len(round); {
			if over, err := r.isOver(ctx, kept); err != nil || !over {
				return err
			}
			step := max(1, min(max(len(round)/16, given/2), (len(round)-given)/2))
			for some := range slices.Chunk(round[given:given+step], commitsPerPage) {
				if err := r.forget(ctx, some); err != nil {
					return err
				}
			}
			given += step
		}
	}
	return nil
}

func (r retention) isOver(ctx context.Context, kept int64) (bool, error) {
	w, err := r.store.Weigh(ctx, r.head.ID, kept)
	limits := r.head.Limits
	tooManyRows := w.Rows > max(limits.MaxBytes/rowCost, fewRows) && w.Rows/rowsPerFile > limits.MaxFiles
	return w.Bytes > limits.MaxBytes || tooManyRows, err
}

// roundsOfSacrifice orders moments, which come oldest first. They are thinned ever more
// coarsely, each time from the newest back, so that a burst of writes pays for itself and
// the state from before it stays. Of what is then left, which includes spared, the oldest go first.
func roundsOfSacrifice(moments []past, spared int64) (rounds [][]past) {
	giveUp := func(thinned func(past) bool) {
		goes := func(m past) bool { return m.seq != spared && thinned(m) }
		var round []past
		for _, m := range slices.Backward(moments) {
			if goes(m) {
				round = append(round, m)
			}
		}
		rounds, moments = append(rounds, round), slices.DeleteFunc(moments, goes)
	}
	for _, spacing := range []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour} {
		// Each span of time keeps the moment that lasted longest, and any that lasted a whole span.
		longest := map[int64]past{}
		span := func(m past) int64 { return m.from / spacing.Microseconds() }
		for _, m := range moments {
			if best, found := longest[span(m)]; !found || m.lasted() > best.lasted() {
				longest[span(m)] = m
			}
		}
		giveUp(func(m past) bool { return m != longest[span(m)] && m.lasted() < spacing })
	}
	for _, brief := range []time.Duration{time.Second, time.Minute} {
		giveUp(func(m past) bool { return m.lasted() < brief })
	}
	return append(rounds, moments)
}
