package store

import (
	"encoding/binary"
	"iter"
	"strings"
)

// Xattrs is an inode's extended attributes as they are stored: for each, the
// name, a NUL, the value's length as four big-endian bytes, and the value.
type Xattrs string

// All yields each name and value, in the order they were last set.
func (x Xattrs) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := string(x); rest != ""; {
			name, tail, _ := strings.Cut(rest, "\x00")
			if len(tail) < 4 {
				return
			}
			end := min(len(tail), 4+int(binary.BigEndian.Uint32([]byte(tail[:4]))))
			if !yield(name, tail[4:end]) {
				return
			}
			rest = tail[end:]
		}
	}
}

// Get returns the value of one attribute.
func (x Xattrs) Get(name string) (string, bool) {
	for n, value := range x.All() {
		if n == name {
			return value, true
		}
	}
	return "", false
}

// Without returns x less one attribute.
func (x Xattrs) Without(name string) Xattrs {
	var kept []byte
	for n, value := range x.All() {
		if n != name {
			kept = appendXattr(kept, n, value)
		}
	}
	return Xattrs(kept)
}

// With returns x with one attribute set.
func (x Xattrs) With(name, value string) Xattrs {
	return x.Without(name) + Xattrs(appendXattr(nil, name, value))
}

// Size is the length of all names and values.
func (x Xattrs) Size() (size int64) {
	for name, value := range x.All() {
		size += int64(len(name) + len(value))
	}
	return size
}

func appendXattr(b []byte, name, value string) []byte {
	b = append(append(b, name...), 0)
	return append(binary.BigEndian.AppendUint32(b, uint32(len(value))), value...)
}
