package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// These tests are not parallel: a new mount namespace holds a copy of every mount for a moment.

// livenessProbe needs only coreutils.
const livenessProbe = `test "$(stat -f -c %t /proc/1/cwd/)" = 65735546`

func TestPod(t *testing.T) {
	db := newPostgres(t)
	node, dir := db.host(), filepath.Join(db.volume(), "workspace")
	node.fed("uploaded\n").ok("put", "thread", "inbox/task")
	sidecar := node.contained().startMount("thread", dir, "--mkdir", "--owner", "1000:1000", "--wait", "1m").ready()

	pod := db.host().via("")
	workload := pod.contained(ownProcesses, asUser(1000))
	first := workload.shell(dir, awaitSign+`cat inbox/task > copy; echo more >> inbox/task; echo started
		await restarted; cat "$PWD/copy"; echo again > "$PWD/by-path"; echo found; await never`).prints("started")
	beside := pod.inside(first, 1000)
	beside.exec("sh", "-c", livenessProbe).exits(0)
	beside.ok("status", "--live", "/proc/1/cwd")

	sidecar.kill()
	beside.fsmount("status", dir).exits(exitFailure, "daemon has gone")
	sidecar = sidecar.restart("--mkdir", "--owner", "1000:1000", "--wait", "1m")
	pod.raise("restarted")
	equal(t, "what the running workload finds by path", first.prints("found").stdout(), "started\nuploaded\nfound\n")

	// Its current directory is still dead, which only a probe of that directory shows.
	beside.ok("status", dir)
	beside.exec("sh", "-c", livenessProbe).exits(1)
	beside.fsmount("status", "--live", "/proc/1/cwd").exits(exitFailure, "daemon has gone")
	must(t, syscall.Kill(-first.pid, syscall.SIGKILL))
	first.wait()

	second := workload.shell(dir, awaitSign+`cat inbox/task by-path; await stopping; echo last > last
		cd /; await stopped; echo late > "$1/late"`).prints("uploaded\nmore\nagain\n")
	pod.inside(second, 1000).exec("sh", "-c", livenessProbe).exits(0)
	// Modes do not stop root, but a read-only volume does, and the mount in it stays writable.
	readOnly := after("mount --make-rslave " + filepath.Dir(dir) + "; mount -o remount,bind,ro " + filepath.Dir(dir))
	root := pod.contained(readOnly).shell(dir, awaitSign+`touch roots; cd /; echo wrote; await stopped; touch "$1/late"`).prints("wrote")
	sidecar.signal(syscall.SIGTERM)
	sidecar.keepsWaiting("the shutdown", 500*time.Millisecond)
	pod.raise("stopping")
	atOnce(t, "the shutdown of an idle mount", func() { sidecar.ends(0) })
	pod.raise("stopped")
	second.exits(1, "permission denied")
	root.exits(1, "read-only file system")

	equal(t, "the last write", node.ok("cat", "thread", "last"), "last\n")
	must(t, os.Remove(dir)) // as deleting the pod does
	atOnce(t, "the next pod's mount", func() { db.host().mount("thread") })
}

func TestShutdownServesABindCopy(t *testing.T) {
	h := newSQLite(t).host()
	m, target := h.mount("ns", "--owner", "1000:1000"), h.folder("target")
	// As in a container that is given the mount itself: unmounting the original succeeds.
	bound := h.contained(after(fmt.Sprintf("mount --make-rprivate /; mount --bind %s %s", m.dir, target)), asUser(1000))
	workload := bound.shell(target, awaitSign+"echo started; await stopping; echo last > last").prints("started")
	m.signal(syscall.SIGTERM)
	m.says("still mounted elsewhere")
	h.raise("stopping")
	workload.exits(0)
	atOnce(t, "the shutdown once the copy has gone", func() { m.ends(0) })
	equal(t, "the last write", h.ok("cat", "ns", "last"), "last\n")

	for name, flags := range map[string][]string{"the drain timeout": {"--drain-timeout", "300ms"}, "a second signal": nil} {
		m = m.restart(flags...)
		must(t, unix.Mount(m.dir, target, "", unix.MS_BIND, ""))
		inUse, err := os.Open(target)
		must(t, err)
		m.signal(syscall.SIGTERM)
		eventually(t, "the original is unmounted", func() bool { return !isMounted(m.dir) })
		if flags == nil {
			m.signal(syscall.SIGTERM)
		}
		atOnce(t, "a shutdown by "+name, func() { m.ends(0) })
		refused(t, "a write to the copy", os.WriteFile(target+"/late", nil, 0o644), syscall.ENOTCONN)
		_ = inUse.Close() // its mount is dead
		must(t, unix.Unmount(target, unix.MNT_DETACH))
	}
}

func TestShutdownDoesNotWaitForAnIdleBind(t *testing.T) {
	h := newSQLite(t).host()
	m := h.mount("ns", "--owner", "1000:1000", "--drain-timeout", "1m")
	idle, busy, covered := h.folder("idle"), h.folder("busy"), h.folder("covered")
	for _, target := range []string{idle, busy, covered} {
		must(t, unix.Mount(m.dir, target, "", unix.MS_BIND, ""))
	}
	must(t, unix.Mount("tmpfs", covered, "tmpfs", 0, ""))
	must(t, os.WriteFile(covered+"/kept", nil, 0o644))
	f, err := os.Create(busy + "/last")
	must(t, err)

	m.signal(syscall.SIGTERM)
	m.says("still mounted elsewhere")
	refused(t, "root's write to the idle bind", os.WriteFile(idle+"/late", nil, 0o644), syscall.ENOTCONN)
	must(t, os.Remove(covered+"/kept"))
	must(t, unix.Unmount(covered, 0))
	_, err = f.WriteString("last\n")
	must(t, err)
	must(t, f.Close())
	atOnce(t, "the shutdown once every bind is idle", func() { m.ends(0) })
	equal(t, "the last write", h.ok("cat", "ns", "last"), "last\n")
	for _, target := range []string{idle, busy, covered} {
		must(t, unix.Unmount(target, 0))
	}
}

func TestAbortedMountIsCleared(t *testing.T) {
	h := newSQLite(t).host()
	m := h.mount("ns")
	_, err := m.create("open").WriteString("kept")
	must(t, err)
	refused(t, "a forced unmount while in use", unix.Unmount(m.dir, unix.MNT_FORCE), syscall.EBUSY)
	m.ends(0)
	equal(t, "what was written", h.ok("cat", "ns", "open"), "kept")
}

func TestBareDirectoryIsSealed(t *testing.T) {
	db := newSQLite(t)
	h, dir := db.host(), db.folder("mnt")
	must(t, unix.Chmod(dir, 0o1777))
	mode := func() string { return h.exec("stat", "-c", "%a", dir).output() }
	straggle := func() { h.asNobody().exec("touch", dir+"/late").exits(1, "permission denied") }

	m := h.startMount("ns", dir).ready()
	m.kill()
	must(t, unix.Unmount(dir, unix.MNT_DETACH))
	straggle()
	m = m.restart()
	m.signal(syscall.SIGTERM)
	m.ends(0, "stays read-only")
	straggle()
	h.fsmount("unmount", dir).exits(exitUsage, "writable again")
	equal(t, "the mode that unmount restores", mode(), "1777\n")

	for name, end := range map[string]func(){
		"unmount":             func() { m = m.restart(); h.ok("unmount", dir); m.ends(0) },
		"umount":              func() { m = m.restart(); h.exec("umount", dir).exits(0); m.ends(0) },
		"Ctrl-C":              func() { m = m.restart(); m.signal(syscall.SIGINT); m.ends(0) },
		"unmount when killed": func() { m.restart().kill(); h.ok("unmount", dir) },
		"run":                 func() { h.ok("run", "ns", "--dir", dir, "--", "true") },
		"a mount that fails":  func() { h.fsmount("mount", "missing", dir, "--read-only").exits(exitNotFound) },
	} {
		end()
		equal(t, "the mode after "+name, mode(), "1777\n")
	}
}
