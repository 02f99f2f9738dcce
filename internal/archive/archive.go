// Package archive copies folders, tar archives and zip archives into and out of
// a namespace, through the file API.
package archive

import (
	"fmt"
	"io"
	"strings"
)

// Options adjust an import or an export. The zero value is fine.
type Options struct {
	// Progress, if set, is called once with the bytes to come, or -1 if that is
	// not known. The bytes are then written to what it returns as they pass.
	Progress func(total int64) io.Writer
	// Exclude names files and folders that the import of a folder passes over.
	Exclude []string
	// Overwrite lets an export go into a folder that is not empty.
	Overwrite bool
	// Format is that of an export to a stream. The default is Tar.
	Format Format
}

func (o Options) progress(total int64) io.Writer {
	if o.Progress == nil {
		return io.Discard
	}
	return o.Progress(total)
}

// Result counts what was copied.
type Result struct {
	// Files counts the names that are not folders.
	Files int64 `json:"files"`
	Dirs  int64 `json:"dirs"`
	Bytes int64 `json:"bytes"`
	// Warnings say what was left out.
	Warnings []string `json:"warnings,omitempty"`
}

func (r *Result) warn(format string, args ...any) {
	const most = 100
	if len(r.Warnings) < most {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	} else if len(r.Warnings) == most {
		r.Warnings = append(r.Warnings, "further warnings are not shown")
	}
}

func (r *Result) skipSpecial(path string) {
	r.warn("skipped %q: it is a FIFO, a socket or a device", path)
}

// isStored reports whether an extended attribute is of the one class that a namespace holds.
func isStored(xattr string) bool {
	name, ok := strings.CutPrefix(xattr, "user.")
	return ok && name != ""
}
