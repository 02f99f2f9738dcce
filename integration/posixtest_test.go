package integration

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
)

func TestPosixtest(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) { runPosixtest(t, db.host()) })
}

func runPosixtest(t *testing.T, h *host) {
	m := h.mount("posix")
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		// This one fails on ext4 too: it expects a process's own locks to conflict.
		if name == "FcntlFlockLocksFile" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Cleanup(func() {
				if t.Skipped() {
					t.Error("skipped for want of a feature")
				}
			})
			must(t, os.Mkdir(m.path(name), 0o755))
			posixtest.All[name](t, m.path(name))
		})
	}
	m.remountUnchanged()
}
