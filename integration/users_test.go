package integration

import (
	"os"
	"os/exec"
	"testing"
)

func TestOtherUsersNeedAllowOther(t *testing.T) {
	t.Parallel()
	m := newSQLite(t).host().mount("ns")
	m.sh("echo open > public; echo shut > private; chmod 600 private; mkdir -m 1777 shared; touch shared/roots; install -m 6777 public setuid")
	stranger := m.host.asNobody()
	stranger.exec("cat", m.path("public")).exits(1, "permission denied")

	m = m.remount("--allow-other")
	equal(t, "a public file", stranger.exec("cat", m.path("public")).output(), "open\n")
	for _, script := range []string{"cat private", "touch new", "echo x >> public", "rm -f shared/roots", "chmod 777 public"} {
		stranger.shell(m.dir, script).exits(1, "permission denied|not permitted")
	}
	stranger.shell(m.dir, "touch shared/mine; echo x >> setuid").exits(0)
	equal(t, "modes and owners", m.sh("stat -c '%a %u:%g' shared/mine setuid"), "644 65534:65534\n777 0:0\n")
	m.remountUnchanged("--allow-other")
}

func TestOwnershipIsPortable(t *testing.T) {
	t.Parallel()
	m := newPostgres(t).host().mount("ns", "--owner", "65534:65534")
	m.host.asNobody().shell(m.dir, "mkdir -m 700 mine; echo text > mine/f").exits(0)
	m.sh("touch others; chown 42:43 others")
	m = m.remount("--owner", "1000:2000")
	equal(t, "owners", m.sh("stat -c %u:%g . mine mine/f others | xargs"), "1000:2000 1000:2000 1000:2000 42:43\n")
}

func TestRootNeedsNoHelper(t *testing.T) {
	t.Parallel()
	m := newSQLite(t).host().with("PATH=/nonexistent").mount("ns")
	m.write("f", "text")
	m.remountUnchanged()
}

// TestMountThroughFusermount runs the daemon with an ordinary user's rights.
// Only its real uid stays root's, so that the helper can open /dev/fuse on
// machines that reserve it for root.
func TestMountThroughFusermount(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("fusermount3")
	need(t, err == nil, "fusermount3")
	db := newPostgres(t)
	h, dir := db.host(), db.folder("mnt")
	must(t, os.Chown(h.home, nobody, nobody))
	must(t, os.Chown(dir, nobody, nobody))
	m := h.under("setpriv", "--euid=65534").startMount("ns", dir, "--allow-other").ready()
	m.write("f", "text")
	m.kill()
	m = m.restart("--allow-other")
	m.expect("f", "text")
	m.stop()
	db.host().mount("ns").expect("f", "text")
}
