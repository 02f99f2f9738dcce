package integration

import (
	"fmt"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
)

const speedOnly = fuse.CAP_NO_OPEN_SUPPORT | fuse.CAP_NO_OPENDIR_SUPPORT | fuse.CAP_READDIRPLUS | fuse.CAP_READDIRPLUS_AUTO |
	fuse.CAP_CACHE_SYMLINKS | fuse.CAP_EXPLICIT_INVAL_DATA | fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_MAX_PAGES |
	fuse.CAP_PARALLEL_DIROPS | fuse.CAP_ASYNC_READ

func TestWithoutSpeedCapabilities(t *testing.T) {
	oldKernel := func(t *testing.T) *host {
		return newSQLite(t).host().with(fmt.Sprint("FSMOUNT_FUSE_DISABLE=", speedOnly))
	}
	t.Run("they are off", func(t *testing.T) {
		m := oldKernel(t).mount("ns")
		m.write("f", "text")
		cost := m.cost(func() {
			for range 20 {
				m.read("f")
			}
		})
		if cost.Requests < 20 {
			t.Errorf("20 opens took only %d requests", cost.Requests)
		}
	})
	t.Run("posixtest", func(t *testing.T) { runPosixtest(t, oldKernel(t)) })
	t.Run("model", func(t *testing.T) { runModel(t, oldKernel(t), 0, *modelSteps/2) })
}

// TestUnreliableKernelIsRefused offers the daemon only what gVisor's FUSE does.
func TestUnreliableKernelIsRefused(t *testing.T) {
	t.Parallel()
	db := newSQLite(t)
	gVisor := db.host().with(fmt.Sprint("FSMOUNT_FUSE_DISABLE=", (1<<63-1)&^fuse.CAP_MAX_PAGES))
	gVisor.refusesToMount("ns", exitFailure, "gVisor", "mount on the host")
	db.leavesNothing("ns")
}
