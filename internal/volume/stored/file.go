package stored

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

type file struct {
	r    *reader
	ino  store.Ino
	size int64
	// copied is the whole of a small file that has outlived its View.
	copied *bytes.Reader
}

func (r *reader) Open(path string) (volume.File, volume.Info, error) {
	p, err := r.existing(path, true)
	if err == nil {
		err = volume.PathError(path, needRegular(&p.last))
	}
	if err != nil {
		return nil, volume.Info{}, err
	}
	f := &file{r: r, ino: p.last.Ino, size: p.last.Size}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[*file]bool{}
	}
	r.open[f] = true
	return f, infoOf(path, &p.last), nil
}

func needRegular(inode *store.Inode) error {
	switch {
	case inode.IsDir():
		return volume.ErrIsDir
	case !inode.IsRegular():
		return volume.ErrNotRegular
	}
	return nil
}

func (f *file) ReadAt(buf []byte, off int64) (int, error) {
	if f.copied != nil {
		return f.copied.ReadAt(buf, off)
	}
	if off < 0 {
		return 0, fs.ErrInvalid
	}
	n, err := f.r.visit.Read(f.r.ctx, f.ino, off, buf)
	if err == nil && n < len(buf) {
		err = io.EOF
	}
	return n, err
}

func (f *file) Close() error {
	f.r.mu.Lock()
	defer f.r.mu.Unlock()
	delete(f.r.open, f)
	f.r.endIfIdle()
	return nil
}

func (r *reader) Hold() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.release == nil {
		r.release, err = r.db.Retain(r.ctx, r.visit.ID(), r.visit.Stats().Base.Seq)
	}
	return err
}

// keepOpenFiles makes the files that a View leaves open safe from collection.
// Copying a small one costs no query, where a pin costs two.
func (r *reader) keepOpenFiles() error {
	for f := range r.open {
		if f.size > store.SmallFile || len(r.open) > 1 {
			return r.Hold()
		}
		data := make([]byte, f.size)
		if _, err := f.ReadAt(data, 0); err != nil {
			return err
		}
		f.copied = bytes.NewReader(data)
	}
	return nil
}

// abandon gives up the files and the Hold of a callback that failed.
func (r *reader) abandon() {
	clear(r.open)
	r.endWhenClosed(func() {})
}

// endWhenClosed ends any Hold, and calls end, once no file is open.
func (r *reader) endWhenClosed(end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end = end
	r.endIfIdle()
}

func (r *reader) endIfIdle() {
	if r.end == nil || len(r.open) > 0 {
		return
	}
	if r.release != nil {
		r.release()
	}
	r.end()
	r.release, r.end = nil, nil
}
