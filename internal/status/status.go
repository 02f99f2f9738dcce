// Package status is what a mount tells of itself, through an extended attribute,
// to processes that have no access to its database.
package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/quota"
)

// Attribute can be read on any file of a mount, and holds a Mount as JSON.
const Attribute = "system.fsmount.status"

// VersionAttribute can be read on any file of a mount, and holds its version in decimal.
const VersionAttribute = "system.fsmount.version"

// Mount is the state of a mount.
type Mount struct {
	Workspace string `json:"workspace"`
	PID       int    `json:"pid"`
	quota.Usage
	quota.Limits
	ReadOnly bool `json:"readOnly"`
	Lost     bool `json:"lost"`
	// UnsavedBytes is about how much has been acknowledged and not yet committed.
	UnsavedBytes int64 `json:"unsavedBytes"`
	// Requests come from the kernel, and Queries go to the database.
	Requests   int64 `json:"requests"`
	Queries    int64 `json:"queries"`
	Commits    int64 `json:"commits"`
	Goroutines int   `json:"goroutines"`
	// Refusals counts the calls that a quota refused.
	Refusals    int64        `json:"refusals"`
	LastRefusal *quota.Error `json:"lastRefusal,omitempty"`
}

// Read asks the mount that dir is on.
func Read(dir string) (Mount, error) {
	return read(dir, func(buf []byte) (int, error) { return unix.Getxattr(dir, Attribute, buf) })
}

// ReadFile asks the mount that f is on, whatever its path leads to by now.
func ReadFile(f *os.File) (Mount, error) {
	return read(f.Name(), func(buf []byte) (int, error) { return unix.Fgetxattr(int(f.Fd()), Attribute, buf) })
}

// IsAbsent reports whether err is how other file systems answer for these attributes.
func IsAbsent(err error) bool { return errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.ENODATA) }

func read(dir string, get func([]byte) (int, error)) (Mount, error) {
	var m Mount
	buf := make([]byte, 8<<10) // the longest name takes half
	n, err := get(buf)
	if err == nil {
		err = json.Unmarshal(buf[:n], &m)
	}
	if err != nil {
		return m, fmt.Errorf("reading the status of %s: %w", dir, err)
	}
	return m, nil
}
