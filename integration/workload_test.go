package integration

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOwnerUsesEverything(t *testing.T) {
	t.Parallel()
	h := newPostgres(t).host()
	m := h.mount("ns", "--owner", "1000:1000")
	h.under(asUser(1000)...).shell(m.dir, "umask 077; mkdir old; echo old > old/f").exits(0)
	m = m.remount("--owner", "2000:3000")
	h.fed("api\n").ok("put", "ns", "api/deep/f")
	user := h.under("setpriv", "--reuid=2000", "--regid=3000", "--clear-groups")
	out := user.shell(m.dir, `for d in old api/deep; do echo x >> $d/f; chmod 640 $d/f; touch -d 2001-01-01 $d/f; ln $d/f $d/g; mv $d/g $d/h; cat $d/h; done
		rm -r old api; echo mine > shut; chmod 0 shut; chmod 750 .`).output()
	equal(t, "what the new owner reads", out, "old\nx\napi\nx\n")
	user.shell(m.dir, "cat shut").exits(1, "permission denied")
	user.shell(m.dir, "chown 0 shut").exits(1, "not permitted")
	user.shell(m.dir, "mknod null c 1 3").exits(1, "not permitted")
	h.under(asUser(1000)...).exec("ls", m.dir).exits(2, "permission denied")

	m.sh(`install -o 0 -g 0 -m 6755 "$(command -v id)" id; mknod -m 666 zero c 1 5`)
	equal(t, "the ids under a setuid file", user.shell(m.dir, "test -u id; ./id -u; ./id -g").output(), "2000\n3000\n")
	user.shell(m.dir, "head -c1 zero").exits(1, "permission denied")
}

func (m *mount) watchAddress() string {
	return fmt.Sprintf("@fsmount/%d/%.16x", m.pid, sha256.Sum256([]byte(m.dir)))
}

// speakAs does on the daemon's socket what `fsmount unmount` does, and reports whether it answered.
func (m *mount) speakAs(uid uintptr) bool {
	m.t.Helper()
	// The raw call changes the effective user of this thread alone.
	runtime.LockOSThread()
	_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, uid, 0)
	conn, err := net.Dial("unix", m.watchAddress())
	_, _, back := unix.RawSyscall(unix.SYS_SETRESUID, 0, 0, 0)
	runtime.UnlockOSThread()
	equal(m.t, "changing user", errno|back, 0)
	must(m.t, err)
	defer conn.Close()
	_, _ = conn.Write([]byte{1}) // it may have hung up
	answer, _ := io.ReadAll(conn)
	return len(answer) > 0
}

func TestWorkloadHasNoHoldOnTheDaemon(t *testing.T) {
	db := newPostgres(t)
	role, url := db.newRole()
	db.sql("GRANT CREATE ON DATABASE " + db.name() + " TO " + role)
	h := db.host().via(url)
	m := h.mount("ns", "--owner", "1000:1000", "--max-bytes", "1000")
	user := h.via("").under(asUser(1000)...)

	for _, name := range []string{"system.fsmount.status", "system.fsmount.version", "trusted.fsmount"} {
		refused(t, "setting "+name, unix.Setxattr(m.dir, name, []byte(`{"maxBytes":9999}`), 0), unix.ENOTSUP)
	}
	user.shell(m.dir, "head -c 1001 /dev/zero > f").exits(1, "quota")
	user.with("FSMOUNT_ROOT="+m.dir).fsmount("limits", "ns", "--max-bytes", "1GiB").exits(exitUsage)
	user.exec("cat", fmt.Sprintf("/proc/%d/environ", m.pid)).exits(1, "permission denied")
	user.exec("ls", h.state).exits(2, "permission denied")
	user.fsmount("unmount", m.dir, "--force").exits(exitFailure)
	told := user.ok("status", m.dir, "--json")
	equal(t, "the status names the database", strings.Contains(told, role) || strings.Contains(told, password), false)

	// Once only a bind mount is left, a word on this socket from root would stop the daemon.
	target := h.folder("target")
	must(t, unix.Mount(m.dir, target, "", unix.MS_BIND, ""))
	must(t, unix.Unmount(m.dir, 0))
	equal(t, "the workload is answered", m.speakAs(1000), false)
	user.ok("status", target)
	equal(t, "root is answered", m.speakAs(0), true)
	m.ends(0)
	equal(t, "the limit", h.limits("ns").MaxBytes, 1000)
}

func TestMountNeedsNoAbstractSocket(t *testing.T) {
	h := newSQLite(t).host()
	dir := h.folder("mnt")
	m := h.under("bash", "-c", awaitSign+`await taken; exec "$@"`, "bash").startMount("ns", dir)
	taken, err := net.Listen("unix", m.watchAddress())
	must(t, err)
	defer taken.Close()
	h.raise("taken")
	m.ready().says("will not be able to wait")
}

func TestRunWithholdsItsSettings(t *testing.T) {
	db := newSQLite(t)
	h := db.host()
	file := filepath.Join(h.home, "url")
	must(t, os.WriteFile(file, []byte(db.url+"\n"), 0o600))
	h = h.via("").with("FSMOUNT_DB_FILE="+file, "FSMOUNT_REQUIRE_DB=1", "FSMOUNT_SECRET="+password, "NOTIFY_SOCKET="+h.home+"/none", "OTHER="+db.url)
	env := h.ok("run", "ns", "--", "env")
	mentions(t, env, "FSMOUNT_WORKSPACE=ns")
	for _, name := range []string{"FSMOUNT_DB", "FSMOUNT_REQUIRE_DB", "FSMOUNT_SECRET", "NOTIFY_SOCKET", "OTHER"} {
		equal(t, name+" is passed on", strings.Contains(env, name), false)
	}
}

func TestSystemdIsTold(t *testing.T) {
	h := newSQLite(t).host()
	path := filepath.Join(h.home, "notify")
	socket, err := net.ListenPacket("unixgram", path)
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	hear := func(want string) {
		t.Helper()
		buf := make([]byte, 100)
		n, _, err := socket.ReadFrom(buf)
		must(t, err)
		equal(t, "the notice", string(buf[:n]), want)
	}
	h = h.with("NOTIFY_SOCKET=" + path)
	m := h.startMount("ns", h.folder("mnt"))
	hear("READY=1")
	f := m.create("f")
	equal(t, "mounted when ready", isMounted(m.dir), true)
	m.signal(syscall.SIGTERM)
	hear("STOPPING=1")
	must(t, f.Close())
	m.ends(0)

	h.ok("mount", "ns", m.dir, "--daemon")
	hear(fmt.Sprintf("MAINPID=%d\nREADY=1", m.status().Pid))
	h.ok("unmount", m.dir)
	h.ok("run", "ns", "--", "true")
	hear("READY=1")
	hear("STOPPING=1")
}
