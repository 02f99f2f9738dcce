package mountpoint

import (
	"fmt"
	"os"
	"strings"
)

// CheckOwner refuses ids that this user namespace does not map. The kernel would
// show their files as nobody's, and let no one change them.
func CheckOwner(uid, gid uint32) error {
	for _, id := range []struct {
		kind  string
		value uint32
	}{{"uid", uid}, {"gid", gid}} {
		path := "/proc/self/" + id.kind + "_map"
		// A kernel without user namespaces has no such file.
		if ranges, err := os.ReadFile(path); err == nil && !maps(string(ranges), uint64(id.value)) {
			return fmt.Errorf("%w for %s %d, which this user namespace does not map: give --owner ids from the first column of %s", ErrUnusable, id.kind, id.value, path)
		}
	}
	return nil
}

func maps(ranges string, id uint64) bool {
	for line := range strings.Lines(ranges) {
		var inside, outside, count uint64
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil && inside <= id && id < inside+count {
			return true
		}
	}
	return false
}
