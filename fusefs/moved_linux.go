package fusefs

import (
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// revisit looks up the new paths of directories that another writer has moved.
// Nothing else moves them in the kernel's cache, and until then getcwd fails in them.
func (sp space) revisit(paths []string) {
	if len(paths) == 0 {
		return
	}
	sp.server.asCaller(func() {
		for _, path := range paths {
			_ = unix.Lstat(filepath.Join(sp.dir, path), &unix.Stat_t{}) // any later lookup does as well
		}
	})
}

// asCaller lets f use the mount. A thread that waits for its own process cannot be
// killed. Without the device among its descriptors, the death of the others ends its wait.
func (s *Server) asCaller(f func()) {
	onSpareThread(func() {
		if fd := uint(s.device.fd); unix.CloseRange(fd, fd, unix.CLOSE_RANGE_UNSHARE) == nil {
			f()
		}
	})
}

// onSpareThread calls f on a thread that ends with it.
func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The first thread never ends, so it is kept busy while another is found.
		defer runtime.UnlockOSThread()
		onSpareThread(f)
	}()
	<-done
}
