package namespace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

// bom is the byte order mark with which some editors start a UTF-8 file.
const bom = "\ufeff"

// IsBinary reports whether data is taken for something other than text: whether it has a NUL.
func IsBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }

// Decode returns data as text, with U+FFFD for whatever is not UTF-8.
func Decode(data []byte) string {
	text, _ := unicode.UTF8.NewDecoder().Bytes(data) // it replaces, and never fails
	return string(text)
}

// Read returns a file's bytes.
func (n *Namespace) Read(ctx context.Context, path string) ([]byte, error) {
	return view(ctx, n, Hint{Path: path, Content: true}, func(r *Reader) ([]byte, error) { return r.Read(path) })
}

// ReadText returns a file as Decode does.
func (n *Namespace) ReadText(ctx context.Context, path string) (string, error) {
	data, err := n.Read(ctx, path)
	return Decode(data), err
}

// ReadJSON parses a file into v. If it cannot, the error is ErrBadJSON and names the file.
func (n *Namespace) ReadJSON(ctx context.Context, path string, v any) error {
	data, err := n.Read(ctx, path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte(bom)), v); err != nil {
		return volume.PathError(path, fmt.Errorf("%w: %w", ErrBadJSON, err))
	}
	return nil
}

// Open opens a file of any size. Later changes do not show in it. It can be read
// until it is closed or ctx ends.
func (n *Namespace) Open(ctx context.Context, path string) (*File, error) {
	return view(ctx, n, Hint{Path: path, Content: true}, func(r *Reader) (*File, error) { return r.Open(path) })
}

// Stat describes what a path leads to, following a symbolic link at its end.
func (n *Namespace) Stat(ctx context.Context, path string) (FileInfo, error) {
	return view(ctx, n, Hint{Path: path, Xattrs: true}, func(r *Reader) (FileInfo, error) { return r.Stat(path) })
}

// Lstat describes a path itself, even if it is a symbolic link.
func (n *Namespace) Lstat(ctx context.Context, path string) (FileInfo, error) {
	return view(ctx, n, Hint{Path: path, Xattrs: true}, func(r *Reader) (FileInfo, error) { return r.Lstat(path) })
}

// Exists reports whether a path leads to anything. In a missing namespace, none does.
func (n *Namespace) Exists(ctx context.Context, path string) (bool, error) {
	exists, err := view(ctx, n, Hint{Path: path}, func(r *Reader) (bool, error) { return r.Exists(path) })
	if errors.Is(err, ErrNoNamespace) {
		return false, nil
	}
	return exists, err
}

// List returns what is under a folder, down to depth levels or AnyDepth. Names
// come in byte order, each folder before what it holds.
func (n *Namespace) List(ctx context.Context, dir string, depth int) ([]FileInfo, error) {
	return view(ctx, n, Hint{Path: dir}, func(r *Reader) ([]FileInfo, error) { return r.List(dir, depth) })
}

// ListPath is List, except that anything but a folder lists as itself, as in ls.
func (n *Namespace) ListPath(ctx context.Context, path string, depth int) ([]FileInfo, error) {
	return view(ctx, n, Hint{Path: path}, func(r *Reader) ([]FileInfo, error) {
		if infos, err := r.List(path, depth); !errors.Is(err, ErrNotDir) {
			return infos, err
		}
		info, err := r.Lstat(path)
		return []FileInfo{info}, err
	})
}

// Usage returns what the namespace holds, and its limits.
func (n *Namespace) Usage(ctx context.Context) (usage quota.Usage, limits quota.Limits, err error) {
	err = n.View(ctx, Hint{}, func(r *Reader) (err error) {
		usage, limits, err = r.Usage()
		return err
	})
	return usage, limits, err
}
