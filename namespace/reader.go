package namespace

import (
	"context"
	"errors"
	"io"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

// Reader reads one state of a namespace, until the callback of its View or Update returns.
type Reader struct {
	ctx context.Context
	vol volume.Reader
}

// cleaned calls use with a path that has been checked.
func cleaned[T any](path string, use func(string) (T, error)) (result T, err error) {
	if path, err = volume.Clean(path); err != nil {
		return result, err
	}
	return use(path)
}

// Stat describes what a path leads to, following a symbolic link at its end.
func (r *Reader) Stat(path string) (FileInfo, error) { return cleaned(path, r.vol.Stat) }

// Lstat describes a path itself, even if it is a symbolic link.
func (r *Reader) Lstat(path string) (FileInfo, error) { return cleaned(path, r.vol.Lstat) }

// Exists reports whether a path leads to anything.
func (r *Reader) Exists(path string) (bool, error) {
	_, err := r.Stat(path)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Walk visits what is under a folder, down to depth levels or AnyDepth. Names come
// in byte order, each folder before what it holds, and links are not followed.
// visit may return fs.SkipDir for a folder, or fs.SkipAll.
func (r *Reader) Walk(dir string, depth int, visit func(FileInfo) error) error {
	dir, err := volume.Clean(dir)
	if err != nil {
		return err
	}
	return r.vol.Walk(dir, depth, visit)
}

// List returns what Walk would visit.
func (r *Reader) List(dir string, depth int) (infos []FileInfo, err error) {
	err = r.Walk(dir, depth, func(info FileInfo) error {
		infos = append(infos, info)
		return nil
	})
	return infos, err
}

// Prefetch starts to fetch files that a Walk found and that are about to be read.
// Name a few megabytes of them at a time.
func (r *Reader) Prefetch(files []FileInfo) { r.vol.Prefetch(files) }

// Hold keeps this state readable however long the View takes, so that its callback is not called again.
func (r *Reader) Hold() error { return r.vol.Hold() }

// Usage returns what the namespace holds, and its limits.
func (r *Reader) Usage() (quota.Usage, quota.Limits, error) { return r.vol.Usage() }

// File is one version of a file, open for reading.
type File struct {
	*io.SectionReader
	io.Closer
	Info FileInfo
}

// Open opens a file. One opened in a View can be read after it, until it is
// closed or the View's context ends.
func (r *Reader) Open(path string) (*File, error) { return cleaned(path, r.open) }

// open is Open for a path that is clean, or that a walk found and may be of any length.
func (r *Reader) open(path string) (*File, error) {
	f, info, err := r.vol.Open(path)
	if err != nil {
		return nil, err
	}
	return &File{io.NewSectionReader(f, 0, info.Size), f, info}, nil
}

// WriteTo copies the rest of the file in large pieces, which suits a database.
func (f *File) WriteTo(w io.Writer) (int64, error) {
	const piece = 512 << 10
	return io.CopyBuffer(struct{ io.Writer }{w}, f.SectionReader, make([]byte, min(f.Size()+1, piece)))
}

// Read returns a file's bytes.
func (r *Reader) Read(path string) ([]byte, error) {
	f, err := r.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.part(nil, 0, f.Size())
}

// part reads up to size bytes from an offset, into buf if they fit.
func (f *File) part(buf []byte, off, size int64) ([]byte, error) {
	if size = max(0, min(size, f.Size()-off)); int64(cap(buf)) < size || buf == nil {
		buf = make([]byte, size)
	}
	n, err := f.ReadAt(buf[:size], off)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}
