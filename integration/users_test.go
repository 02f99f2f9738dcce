package integration

import (
	"os"
	"os/exec"
	"path/filepath"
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

// TestMountThroughFusermount runs the daemon without the capability to mount. It
// keeps root's uid, since a machine may reserve /dev/fuse for root, so a wrapper
// gives the real helper the capabilities that its setuid bit usually does.
func TestMountThroughFusermount(t *testing.T) {
	t.Parallel()
	helper, err := exec.LookPath("fusermount3")
	need(t, err == nil, "fusermount3")
	db := newPostgres(t)
	h := db.host()
	wrapper := "#!/bin/sh\necho \"$@\" >> " + h.home + "/calls\nexec setpriv --securebits -noroot " + helper + " \"$@\"\n"
	h.fed(wrapper).exec("install", "/dev/stdin", "fusermount3").exits(0)
	user := h.with("PATH="+h.home+":"+os.Getenv("PATH")).
		under("setpriv", "--securebits", "+noroot", "--inh-caps", "+setpcap", "--ambient-caps", "+setpcap")
	m := user.mount("ns")
	m.write("f", "text")
	m.kill()
	m = m.restart()
	m.expect("f", "text")
	m.stop()
	mentions(t, contentOf(filepath.Join(h.home, "calls")), "default_permissions", "-u")
}
