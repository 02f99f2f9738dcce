// Package stored is the volume of a namespace in a database. Each call is one
// guest's visit to the namespace's tree, so it obeys the rules of a mount, and
// agrees with a live one.
package stored

import (
	"context"
	"errors"
	"fmt"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// Volume implements volume.Volume.
type Volume struct {
	DB   *session.DB
	Name string // as stored
	// At is the commit that View reads, or 0 for the present.
	At int64
}

func (v Volume) query(hint volume.Hint) store.Query {
	return store.Query{Name: v.Name, From: store.Root, Path: volume.Split(hint.Path), Content: hint.Content}
}

// View implements volume.Volume.
func (v Volume) View(ctx context.Context, hint volume.Hint, read func(volume.Reader) error) error {
	life, end := context.WithCancel(ctx)
	q := v.query(hint)
	q.AsOf = v.At
	var r *reader
	err := v.DB.View(life, q, func(visit *session.Visit) error {
		if r != nil {
			r.abandon()
		}
		r = &reader{ctx: life, db: v.DB, visit: visit}
		err := read(r)
		if err == nil {
			err = r.keepOpenFiles()
		}
		if r.release != nil && (errors.Is(err, store.ErrGone) || errors.Is(err, content.ErrMissing)) {
			return errors.New(err.Error()) // with its cause hidden, so that read is not called again
		}
		return err
	})
	if r == nil {
		end()
		if errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("%w: %w", volume.ErrNoNamespace, err)
		}
		return err
	}
	if err != nil {
		r.abandon()
	}
	r.endWhenClosed(end)
	return err
}

// Update implements volume.Volume.
func (v Volume) Update(ctx context.Context, hint volume.Hint, change func(volume.Writer) error) error {
	life, end := context.WithCancel(ctx)
	defer end()
	var w *writer
	err := v.DB.Update(life, v.query(hint), true, func(visit *session.Visit) error {
		w = &writer{reader: reader{ctx: life, db: v.DB, visit: visit}}
		if err := change(w); err != nil {
			return err
		}
		return w.nameStages()
	})
	if err == nil {
		for _, s := range w.spools {
			s.forget(w.visit.Stages)
		}
	}
	return err
}
