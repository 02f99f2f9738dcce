package namespace

import (
	"cmp"
	"errors"
)

// Each calls visit for things that a Walk found, in their order, and fetches
// content ahead in few queries. The File is nil for all but regular files.
func (r *Reader) Each(infos []FileInfo, visit func(FileInfo, *File) error) error {
	queue := batches{files: infos, size: lastBatch}
	_, batch := queue.next()
	r.Prefetch(batch)
	for len(batch) > 0 {
		_, following := queue.next()
		r.Prefetch(following)
		for _, info := range batch {
			if err := cmp.Or(r.visitOpen(info, visit), r.ctx.Err()); err != nil {
				return err
			}
		}
		batch = following
	}
	return nil
}

func (r *Reader) visitOpen(info FileInfo, visit func(FileInfo, *File) error) error {
	if !info.Mode.IsRegular() {
		return visit(info, nil)
	}
	f, err := r.open(info.Path)
	if err != nil {
		return err
	}
	return errors.Join(visit(info, f), f.Close())
}

// AsOne has the quota admit the net effect of steps, so that they may grow one
// file before they shrink another. A backend that is no database admits each step.
func (w *Writer) AsOne(steps func() error) error {
	if netting, ok := w.to.(interface{ AsOne(func() error) error }); ok {
		return netting.AsOne(steps)
	}
	return steps()
}
