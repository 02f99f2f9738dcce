package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const testDeadline = 4 * time.Minute

// sandbox owns a test's folder, and the processes and mounts in it.
type sandbox struct {
	t        *testing.T
	root     string
	deadline *time.Timer

	mu        sync.Mutex // guards processes
	processes []*process
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	need(t, os.Geteuid() == 0 && unix.Access("/dev/fuse", unix.W_OK) == nil, "root and /dev/fuse")
	root, err := publicTempDir(scratch, "")
	must(t, err)
	s := &sandbox{t: t, root: root}
	s.deadline = time.AfterFunc(testDeadline, func() {
		t.Error("the test passed its deadline")
		s.signalAll(syscall.SIGQUIT) // puts the daemons' stacks in their logs
		time.Sleep(time.Second)
		s.clear()
	})
	t.Cleanup(func() {
		s.deadline.Stop()
		s.clear()
		s.reviewLogs()
		if left := mountsUnder(root); len(left) > 0 {
			t.Errorf("could not remove the mounts %q", left)
		} else {
			_ = os.RemoveAll(root)
		}
	})
	return s
}

// folder makes an empty folder.
func (s *sandbox) folder(prefix string) string {
	s.t.Helper()
	dir, err := publicTempDir(s.root, prefix)
	must(s.t, err)
	return dir
}

func (s *sandbox) started() []*process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.processes)
}

func (s *sandbox) signalAll(sig syscall.Signal) {
	for _, p := range s.started() {
		if !p.endsWithin(0) {
			_ = syscall.Kill(-p.pid, sig)
		}
	}
}

// clear ends every process and mount, which also frees calls stuck in a mount.
func (s *sandbox) clear() {
	s.signalAll(syscall.SIGKILL)
	for _, dir := range mountsUnder(s.root) {
		// A daemon that detached itself is known only to its mount.
		begin(s.t, func() error {
			status, err := readStatus(dir)
			if err == nil && status.Pid > 1 {
				err = syscall.Kill(status.Pid, syscall.SIGKILL)
			}
			return err
		}).endsWithin(2 * time.Second)
		_ = unix.Unmount(dir, unix.MNT_FORCE|unix.MNT_DETACH)
	}
	for _, p := range s.started() {
		p.endsWithin(5 * time.Second)
	}
}

var crashReport = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)`)

// reviewLogs fails the test for any crash report, and shows a failed test's last logs.
func (s *sandbox) reviewLogs() {
	stuck := mountsUnder(s.root)
	_ = filepath.WalkDir(s.root, func(path string, entry os.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what cannot be listed holds no log
		}
		if slices.Contains(stuck, path) {
			return filepath.SkipDir
		}
		if filepath.Ext(path) == ".log" || filepath.Base(filepath.Dir(path)) == "races" {
			text := contentOf(path)
			if at := crashReport.FindStringIndex(text); at != nil {
				s.t.Errorf("%s reports:\n%.8000s", path, text[at[0]:])
			}
		}
		return nil
	})
	if !s.t.Failed() {
		return
	}
	talkative := slices.DeleteFunc(s.started(), func(p *process) bool { return p.stderr() == "" })
	for _, p := range talkative[max(0, len(talkative)-4):] {
		s.t.Logf("%s said:\n%.30000s", p.name, p.stderr())
	}
}

// contentOf returns what can be read of a file that may not exist yet.
func contentOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// mountsUnder lists the mount points at or below dir, newest first.
func mountsUnder(dir string) (points []string) {
	mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, m := range slices.Backward(mounts) {
		points = append(points, m.Mountpoint)
	}
	return points
}

func isMounted(dir string) bool { return slices.Contains(mountsUnder(dir), dir) }
