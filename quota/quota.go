// Package quota holds a namespace's limits and decides, as pure arithmetic,
// whether a change fits them.
package quota

import (
	"errors"
	"fmt"
)

// Limit names one of a namespace's limits, as its flag spells it.
type Limit string

// The limits that can refuse a change.
const (
	MaxBytes     Limit = "max-bytes"
	MaxFileBytes Limit = "max-file-bytes"
	MaxFiles     Limit = "max-files"
)

// Limits are the most that a namespace may hold. Reaching one is allowed.
type Limits struct {
	MaxBytes     int64 `json:"maxBytes"`
	MaxFileBytes int64 `json:"maxFileBytes"`
	// MaxFiles caps the names that are not directories and, separately, the directories.
	MaxFiles int64 `json:"maxFiles"`
}

// The presets.
var (
	Default = Limits{MaxBytes: 512 << 20, MaxFileBytes: 64 << 20, MaxFiles: 20_000}
	Agno    = Limits{MaxBytes: 20_000_000, MaxFileBytes: 1_000_000, MaxFiles: 20_000}
	Dev     = Limits{MaxBytes: 8 << 30, MaxFileBytes: 1 << 30, MaxFiles: 500_000}
)

// Ceiling is the highest value of any limit. It keeps sums far from overflow.
const Ceiling = 1 << 60

// With returns l with each limit replaced that is not zero in other.
func (l Limits) With(other Limits) Limits {
	if other.MaxBytes != 0 {
		l.MaxBytes = other.MaxBytes
	}
	if other.MaxFileBytes != 0 {
		l.MaxFileBytes = other.MaxFileBytes
	}
	if other.MaxFiles != 0 {
		l.MaxFiles = other.MaxFiles
	}
	return l
}

// Validate reports a limit that is not between 1 and Ceiling.
func (l Limits) Validate() error {
	if min(l.MaxBytes, l.MaxFileBytes, l.MaxFiles) < 1 || max(l.MaxBytes, l.MaxFileBytes, l.MaxFiles) > Ceiling {
		return fmt.Errorf("every limit must be between 1 and %d", int64(Ceiling))
	}
	return nil
}

// Usage is what counts against the limits, or a difference in it.
type Usage struct {
	Bytes int64 `json:"bytes"`
	Files int64 `json:"files"`
	// Dirs leaves out the root.
	Dirs int64 `json:"dirs"`
}

// Plus returns u + other.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Bytes + other.Bytes, u.Files + other.Files, u.Dirs + other.Dirs}
}

// Minus returns u - other.
func (u Usage) Minus(other Usage) Usage {
	return Usage{u.Bytes - other.Bytes, u.Files - other.Files, u.Dirs - other.Dirs}
}

// ErrExceeded matches every *Error.
var ErrExceeded = errors.New("quota exceeded")

// Error says which limit refused a change.
type Error struct {
	Limit Limit `json:"limit"`
	// Need is the value that the change would have reached.
	Need int64 `json:"need"`
	Max  int64 `json:"max"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("quota exceeded: this needs %d, and %s is %d", e.Need, e.Limit, e.Max)
}

// Is makes errors.Is(err, ErrExceeded) hold.
func (e *Error) Is(target error) bool { return target == ErrExceeded }

// Admit refuses growth that would pass a limit. Whatever does not grow is
// admitted, so a namespace over a lowered limit can still be tidied.
func (l Limits) Admit(used, growth Usage) error {
	after := used.Plus(growth)
	switch {
	case growth.Bytes > 0 && after.Bytes > l.MaxBytes:
		return &Error{MaxBytes, after.Bytes, l.MaxBytes}
	case growth.Files > 0 && after.Files > l.MaxFiles:
		return &Error{MaxFiles, after.Files, l.MaxFiles}
	case growth.Dirs > 0 && after.Dirs > l.MaxFiles:
		return &Error{MaxFiles, after.Dirs, l.MaxFiles}
	}
	return nil
}

// AdmitFile refuses to grow one file past MaxFileBytes.
func (l Limits) AdmitFile(size, newSize int64) error {
	if newSize > size && newSize > l.MaxFileBytes {
		return &Error{MaxFileBytes, newSize, l.MaxFileBytes}
	}
	return nil
}
