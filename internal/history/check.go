package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fsmount/fsmount/internal/fsck"
	"github.com/fsmount/fsmount/store"
)

// Check verifies the present and every pinned moment, or with all every retained one.
// A problem is reported once, for the first moment checked that has it.
func (p *Past) Check(ctx context.Context, all bool) (problems []string, err error) {
	present, release, err := p.Hold(ctx, "")
	if err != nil {
		return nil, err
	}
	defer release()
	pins, err := p.db.Store.Pins(ctx, p.head.ID)
	if err != nil {
		return nil, err
	}
	seqs, titles := []int64{present}, map[int64]string{present: ""}
	add := func(seq int64, title string) {
		if _, listed := titles[seq]; !listed {
			seqs, titles[seq] = append(seqs, seq), title
		}
	}
	for _, pin := range slices.Backward(pins) {
		if isSnapshot(pin) {
			add(pin.Seq, fmt.Sprintf("snapshot %q: ", pin.Name))
		}
	}
	for _, pin := range pins {
		add(pin.Seq, "moment "+refOf(pin.Seq)+": ")
	}
	for from := present; all && from > 0; {
		page, err := p.db.Store.CommitsBack(ctx, p.head.ID, from, perQuery)
		if err != nil {
			return nil, err
		}
		from = 0
		for _, c := range page {
			add(c.Seq, "moment "+refOf(c.Seq)+": ")
			from = c.Seq - 1
		}
	}

	seen := map[string]bool{}
	for _, seq := range seqs {
		found, err := p.checkMoment(ctx, seq)
		if err != nil {
			return nil, err
		}
		for _, problem := range found {
			if !seen[problem] {
				seen[problem], problems = true, append(problems, titles[seq]+problem)
			}
		}
	}
	return problems, nil
}

// checkMoment sees through a collection or a purge that runs beside it.
func (p *Past) checkMoment(ctx context.Context, seq int64) ([]string, error) {
	for {
		erased := p.head.Erased
		problems, err := fsck.Check(ctx, p.db.Store, p.head.ID, seq)
		if errors.Is(err, store.ErrGone) {
			pins, err := p.db.Store.Pins(ctx, p.head.ID)
			if slices.ContainsFunc(pins, func(pin store.Pin) bool { return pin.Seq == seq }) {
				return []string{fmt.Sprintf("commit %d is pinned, but has no record", seq)}, err
			}
			return nil, err
		}
		if err != nil || len(problems) == 0 {
			return nil, err
		}
		if err := p.refresh(ctx); err != nil || p.head.Erased == erased {
			return problems, err
		}
	}
}
