package volume

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// The longest name and path, and the most links followed in one, as on Linux.
const (
	MaxName  = 255
	MaxPath  = 4095
	maxLinks = 40
)

// Clean checks a path as a user gives it, and drops its empty and "." parts.
func Clean(path string) (string, error) {
	if len(path) > MaxPath {
		return "", PathError(path, ErrTooLong)
	}
	parts := Split(path)
	for _, part := range parts {
		switch {
		case part == "..":
			return "", PathError(path, fmt.Errorf(`%w: no part may be "..": start from the namespace's root`, ErrBadPath))
		case strings.Contains(part, "\x00"):
			return "", PathError(path, fmt.Errorf("%w: it has a NUL", ErrBadPath))
		case len(part) > MaxName:
			return "", PathError(path, ErrTooLong)
		}
	}
	return strings.Join(parts, "/"), nil
}

// Split returns a path's parts, other than empty ones and ".".
func Split(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(part string) bool { return part == "" || part == "." })
}

// Join puts a name below a clean path.
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Probe says how many of the leading parts are folders and, if the next is a symbolic link, its target.
type Probe func(parts []string) (folders int, target string, err error)

// Resolve returns the parts of the path that path leads to, which need not
// exist. None is a link, except the last unless followLast is set. It fails with
// ErrEscapes or ErrLoop.
func Resolve(path string, followLast bool, probe Probe) ([]string, error) {
	parts := Split(path)
	for links := 0; ; {
		// A ".." from a link's target applies once all before it is known to be folders.
		up := slices.Index(parts, "..")
		plain := parts
		if up >= 0 {
			plain = parts[:up]
		}
		folders, target, err := probe(plain)
		switch {
		case err != nil:
			return nil, err
		case target != "" && (followLast || folders < len(parts)-1):
			if links++; links > maxLinks {
				return nil, ErrLoop
			}
			if strings.HasPrefix(target, "/") {
				return nil, ErrEscapes
			}
			parts = slices.Concat(parts[:folders], Split(target), parts[folders+1:])
		case up < 0:
			return parts, nil
		case up == 0:
			return nil, ErrEscapes
		case folders < up:
			return nil, fs.ErrNotExist
		default:
			parts = slices.Concat(parts[:up-1], parts[up+1:])
		}
	}
}
