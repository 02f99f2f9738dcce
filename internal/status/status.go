// Package status is what a mount tells of itself, through an extended attribute,
// to processes that have no access to its database.
package status

import (
	"encoding/json"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/quota"
)

// Attribute can be read on any file of a mount, and holds a Mount as JSON.
const Attribute = "system.fsmount.status"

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
	var m Mount
	buf := make([]byte, 8<<10) // the longest name takes half
	n, err := unix.Getxattr(dir, Attribute, buf)
	if err == nil {
		err = json.Unmarshal(buf[:n], &m)
	}
	if err != nil {
		return m, fmt.Errorf("reading the status of %s: %w", dir, err)
	}
	return m, nil
}
