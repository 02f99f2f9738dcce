package namespace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"
)

// FS returns the namespace as a read-only io/fs file system whose calls run under
// ctx. Each call sees the present. It is also a StatFS, ReadDirFS, ReadFileFS and
// ReadLinkFS, and its files can Seek and ReadAt.
func (n *Namespace) FS(ctx context.Context) fs.FS { return fileSystem{ctx, n} }

type fileSystem struct {
	ctx context.Context
	ns  *Namespace
}

var _ interface {
	fs.StatFS
	fs.ReadDirFS
	fs.ReadFileFS
	fs.ReadLinkFS
} = fileSystem{}

// call does one operation in a View, under io/fs's rules for names and errors.
func call[T any](f fileSystem, op string, hint Hint, read func(*Reader) (T, error)) (result T, err error) {
	if !fs.ValidPath(hint.Path) {
		return result, &fs.PathError{Op: op, Path: hint.Path, Err: fs.ErrInvalid}
	}
	if result, err = view(f.ctx, f.ns, hint, read); err == nil {
		return result, nil
	}
	if named, ok := errors.AsType[*PathError](err); ok {
		err = named.Err
	}
	return result, &fs.PathError{Op: op, Path: hint.Path, Err: err}
}

func (f fileSystem) Open(name string) (fs.File, error) {
	return call(f, "open", Hint{Path: name, Content: true}, func(r *Reader) (fs.File, error) {
		info, err := r.Stat(name)
		if err != nil || info.Mode.IsDir() {
			return &openFolder{fs: f, name: name, info: info}, err
		}
		file, err := r.Open(name)
		return openFile{file}, err
	})
}

func (f fileSystem) ReadFile(name string) ([]byte, error) {
	return call(f, "read", Hint{Path: name, Content: true}, func(r *Reader) ([]byte, error) { return r.Read(name) })
}

func (f fileSystem) Stat(name string) (fs.FileInfo, error) {
	return f.stat("stat", name, (*Reader).Stat)
}

func (f fileSystem) Lstat(name string) (fs.FileInfo, error) {
	return f.stat("lstat", name, (*Reader).Lstat)
}

func (f fileSystem) stat(op, name string, stat func(*Reader, string) (FileInfo, error)) (fs.FileInfo, error) {
	return call(f, op, Hint{Path: name}, func(r *Reader) (fs.FileInfo, error) {
		info, err := stat(r, name)
		return standardInfo{info}, err
	})
}

func (f fileSystem) ReadLink(name string) (string, error) {
	return call(f, "readlink", Hint{Path: name}, func(r *Reader) (string, error) {
		info, err := r.Lstat(name)
		if err == nil && info.Mode.Type() != fs.ModeSymlink {
			err = fs.ErrInvalid
		}
		return info.Target, err
	})
}

func (f fileSystem) ReadDir(name string) ([]fs.DirEntry, error) {
	return call(f, "readdir", Hint{Path: name}, func(r *Reader) (entries []fs.DirEntry, err error) {
		err = r.Walk(name, 1, func(info FileInfo) error {
			entries = append(entries, fs.FileInfoToDirEntry(standardInfo{info}))
			return nil
		})
		return entries, err
	})
}

// standardInfo is a FileInfo as an fs.FileInfo, whose Sys it is.
type standardInfo struct{ info FileInfo }

func (s standardInfo) Name() string       { return path.Base(s.info.Path) }
func (s standardInfo) Size() int64        { return s.info.Size }
func (s standardInfo) Mode() fs.FileMode  { return s.info.Mode }
func (s standardInfo) ModTime() time.Time { return s.info.ModTime }
func (s standardInfo) IsDir() bool        { return s.info.Mode.IsDir() }
func (s standardInfo) Sys() any           { return s.info }

type openFile struct{ *File }

func (f openFile) Stat() (fs.FileInfo, error) { return standardInfo{f.Info}, nil }

type openFolder struct {
	fs     fileSystem
	name   string
	info   FileInfo
	listed bool
	rest   []fs.DirEntry
}

func (d *openFolder) Stat() (fs.FileInfo, error) { return standardInfo{d.info}, nil }
func (d *openFolder) Close() error               { return nil }

func (d *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.name, Err: ErrIsDir}
}

func (d *openFolder) ReadDir(count int) (entries []fs.DirEntry, err error) {
	if !d.listed {
		if d.rest, err = d.fs.ReadDir(d.name); err != nil {
			return nil, err
		}
		d.listed = true
	}
	if count > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.rest) {
		count = len(d.rest)
	}
	entries, d.rest = d.rest[:count:count], d.rest[count:]
	return entries, nil
}
