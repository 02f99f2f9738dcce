package integration

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func TestEveryCleanStopSavesAndFreesTheLease(t *testing.T) {
	for name, stop := range map[string]func(m *mount){
		"SIGTERM": func(m *mount) { m.signal(syscall.SIGTERM) },
		"SIGINT":  func(m *mount) { m.signal(syscall.SIGINT) },
		"umount":  func(m *mount) { m.host.exec("umount", m.dir).exits(0) },
		"unmount": func(m *mount) { m.host.via("").ok("unmount", m.dir) },
	} {
		t.Run(name, func(t *testing.T) {
			db := newPostgres(t)
			m := db.host().mount("ns")
			m.write("f", noise(1, 3<<20))
			stop(m)
			m.ends(0)
			equal(t, "stdout", m.stdout(), "")
			atOnce(t, "the next mount", func() { m = db.host().mount("ns") })
			m.expect("f", noise(1, 3<<20))
		})
	}
}

func TestDaemonReturnsOnceMounted(t *testing.T) {
	db := newSQLite(t)
	h, dir := db.host(), db.folder("mnt")
	// The pipe shows that the daemon lets go of its parent's output.
	h.shell(dir, `fsmount mount ns "$PWD" --daemon 2>&1 | cat; cd "$PWD"; echo kept > f`).exits(0)
	db.host().fsmount("mount", "ns", db.folder("mnt"), "--daemon").exits(exitOwned, "--takeover")
	h.ok("unmount", dir)
	equal(t, "mounted after unmount", isMounted(dir), false)
	db.host().mount("ns").expect("f", "kept\n")
}

func TestShutdownServesABusyMount(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m := db.host().mount("ns")
	f := m.create("f")
	m.signal(syscall.SIGTERM)
	m.keepsWaiting("the shutdown", time.Second)
	_, err := f.WriteString("written while draining")
	must(t, err)
	must(t, f.Close())
	m.ends(0)

	m = m.restart("--drain-timeout", "1s")
	m.expect("f", "written while draining")
	m.host.shell(m.dir, "echo unsynced > g; echo busy; exec sleep 600").prints("busy")
	atOnce(t, "a shutdown with --drain-timeout", m.stop)
	db.host().mount("ns").expect("g", "unsynced\n")
}

func TestMountOptionsAndSecrets(t *testing.T) {
	db := newPostgres(t)
	role, url := db.newRole()
	db.sql("GRANT CREATE ON DATABASE " + db.name() + " TO " + role)
	h := db.host().via(url)
	m := h.mount("ns")
	table, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter(m.dir))
	must(t, err)
	mentions(t, table[0].Options, "nosuid")
	mentions(t, table[0].Options, "nodev")
	equal(t, "the root's mode", m.stat(".").Mode, unix.S_IFDIR|0o755)
	state, err := os.Stat(h.state)
	must(t, err)
	equal(t, "the state folder's mode", state.Mode().Perm(), 0o700)
	must(t, m.appendSynced("f", "text"))
	hidesPassword(t, contentOf("/proc/self/mountinfo"), m.stderr(), h.ok("namespaces", "--json"))
	h.exec("grep", "-r", "-D", "skip", password, h.state).exits(1)
}

func TestRoleWithoutCreateCanMount(t *testing.T) {
	db := newPostgres(t)
	db.host().ok("limits", "first", "--preset", "dev")
	role, url := db.newRole()
	db.sql("GRANT USAGE ON SCHEMA fsmount TO " + role)
	db.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA fsmount TO " + role)
	m := db.host().via(url).mount("ns")
	m.write("f", noise(1, 3<<20))
	m.remountUnchanged()
}
