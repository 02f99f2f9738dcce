package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// mountAll mounts every namespace on a new folder.
func (h *host) mountAll(flags ...string) *mount {
	h.t.Helper()
	return h.mount("--all", flags...)
}

// in returns a view of one namespace of a mount of all.
func (m *mount) in(entry string) *mount { return &mount{m.process, m.host, entry, m.path(entry)} }

// add makes a namespace in a mount of all.
func (m *mount) add(entry string) *mount {
	m.t.Helper()
	must(m.t, os.Mkdir(m.path(entry), 0o755))
	return m.in(entry)
}

// wake has a namespace take its lease.
func (m *mount) wake() *mount {
	m.t.Helper()
	m.names(".")
	return m
}

// leased lists the namespaces that the database has an owner for.
func (h *host) leased() string {
	h.t.Helper()
	var all []struct{ Name, Owner string }
	var names []string
	h.json(&all, "namespaces")
	for _, one := range all {
		if one.Owner != "" {
			names = append(names, one.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestAllNamesItsDirectories(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		h := db.host()
		for _, name := range []string{"t/a/b", "t/50%", "t/a%2fb", "t/Upper", "t/日本語", "t" + strings.Repeat("/"+strings.Repeat("x", 90), 3), "other"} {
			h.fed(name).ok("put", name, "name")
		}
		m := h.mountAll("--prefix", "t/")
		equal(t, "the listing", m.names("."), "50%25 a%252fb a%2fb upper 日本語")
		for entry, name := range map[string]string{
			"a%2fb": "t/a/b", "A%2Fb": "t/a/b", "50%25": "t/50%", "a%252fb": "t/a%2fb", "UPPER": "t/Upper", "日本語": "t/日本語",
		} {
			m.in(entry).expect("name", name)
		}
		for _, entry := range []string{"other", "..%2fother", "%2f", "a", "\xff"} {
			m.lacks(entry)
		}

		h.ok("mkdir", "t/a", "late")
		equal(t, "a namespace made after a miss", m.names("a"), "late")
		m.add("New%2fone").write("f", "text")
		equal(t, "a namespace made by mkdir", h.ok("cat", "t/new/one", "f"), "text")
		mentions(t, m.names("."), "new%2fone")
		refused(t, "mkdir of another spelling", os.Mkdir(m.path("NEW%2Fone"), 0o755), unix.EEXIST)
		refused(t, "mkdir of a bad name", os.Mkdir(m.path("..%2fescape"), 0o755), unix.EINVAL)
		refused(t, "a file at the top", m.put("file", ""), unix.EPERM)
		refused(t, "rmdir of a namespace", unix.Rmdir(m.path("upper")), unix.EPERM)
		refused(t, "renaming a namespace", os.Rename(m.path("upper"), m.path("lower")), unix.EPERM)
	})
}

func TestAllListsMoreThanAPage(t *testing.T) {
	t.Parallel()
	m := newPostgres(t).host().mountAll()
	var want []string
	for i := range 150 {
		want = append(want, m.add(fmt.Sprintf("%0120d", i)).ns)
	}
	equal(t, "the listing", m.names("."), strings.Join(want, " "))
	equal(t, "find", m.sh("find . -mindepth 1 -maxdepth 1 -type d | wc -l"), "150\n")
}

func TestAllKeepsNamespacesApart(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		h := db.host()
		h.ok("limits", "small", "--max-bytes", "4096")
		m := h.mountAll("--max-files", "7")
		small, large := m.in("small"), m.add("large")
		m.sh("ls -l . >/dev/null; df small large >/dev/null; fsmount status small >/dev/null")
		equal(t, "leases after ls -l and df", h.leased(), "")

		small.write("f", noise(1, 4096))
		equal(t, "leases after a write", h.leased(), "small")
		refused(t, "a write to the full one", small.put("g", "x"), unix.EDQUOT)
		large.write("f", noise(2, 8192))
		equal(t, "blocks, free blocks and files", m.sh("stat -f -c '%b %f %c' small large"), "1 0 7\n131072 131070 7\n")
		equal(t, "the two files' inode numbers differ", small.stat("f").Ino != large.stat("f").Ino, true)

		refused(t, "a link across", os.Link(small.path("f"), large.path("link")), unix.EXDEV)
		refused(t, "a rename across", os.Rename(small.path("f"), large.path("moved")), unix.EXDEV)
		refused(t, "an exchange across", unix.Renameat2(0, small.path("f"), 0, large.path("f"), unix.RENAME_EXCHANGE), unix.EXDEV)
		m.sh("mv small/f large/moved")
		equal(t, "what mv copied", h.ok("cat", "large", "moved"), noise(1, 4096))
		small.uses(0, 1)
		h.startMount("large", h.folder("mnt")).ends(exitOwned)
	})
}

func TestAllIsBoundIntoSandboxes(t *testing.T) {
	db := newPostgres(t)
	h := isolated(t, db).with("REBIND=" + contentOf("../deploy/fsmount-rebind"))
	p := h.shell(h.home, withMountHelper+`
		rebind() { sh -c "$REBIND" rebind "$@"; }
		guest() { setpriv --reuid=1000 --regid=1000 --clear-groups "$@"; }
		start() { mount -t fsmount none work -o 'db-file="db,url",all,prefix=thread/,owner=1000:1000,idle_timeout=100ms'; }
		start
		mkdir box work/a work/b
		rebind work/a box
		guest sh -c 'echo kept >box/file'
		guest fsmount flush box
		exits 1 rebind work/b box
		sleep 0.4
		guest cat box/file

		kill -KILL "$(fsmount status work --json | grep -Po '"pid": *\K[0-9]+')"
		while stat -f box >/dev/null 2>&1; do sleep 0.02; done
		start
		rebind work/a box
		guest cat box/file

		fsmount --db-file db,url drop thread/a --yes --force >/dev/null
		exits 1 cat box/file
		mkdir work/a
		rebind work/a box
		guest touch box/anew
		ls work/a
		grep -c " $PWD/box " /proc/mounts
		umount box`)
	equal(t, "output", p.output(), "kept\nkept\nanew\n1\n")
}

func TestAllReadOnly(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		api, m := db.client(), db.host().mountAll("--read-only", briefIdle)
		api.write("f", "one")
		ns := m.in("ns")
		ns.expect("f", "one")
		equal(t, "leases", m.host.leased(), "")
		api.write("f", "two")
		eventually(t, "the follower sees the write", func() bool { return ns.read("f") == "two" })
		m.rests()
		api.write("f", "three")
		ns.expect("f", "three")
		refused(t, "a write", ns.put("f", ""), unix.EROFS)
		refused(t, "mkdir", os.Mkdir(m.path("new"), 0o755), unix.EROFS)
	})
}

func TestAllIsWatchedFlushedAndStopped(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	h := db.host()
	m := h.mountAll(anyPort, "--allow-other")
	m.answers("/readyz", "200 ok")
	a, b := m.add("private-a").wake(), m.add("private-b").wake()
	allow := db.holdCommits()
	a.write("f", "123")
	h.ok("flush", b.dir)
	b.write("f", "45")
	flush := h.fsmount("flush", m.dir)
	flush.keepsWaiting("flush of the whole mount", moment)
	allow()
	flush.exits(0)

	for series, want := range map[string]float64{"ready": 1, "namespaces_open": 2, "used_bytes": 5, "used_files": 2, "unsaved_bytes": 0} {
		equal(t, series, m.metric(series), want)
	}
	equal(t, "a name is in the metrics", strings.Contains(m.get("/metrics"), "private"), false)
	equal(t, "the mount's state", h.stateOf(m.dir, 0), "ready")
	mentions(t, h.ok("status", a.dir), "private-a", "3 B of 512 MiB")
	equal(t, "the requests that a sandbox is told of", a.status().Requests, 0)

	a.write("last", "words")
	m.stop()
	equal(t, "leases after SIGTERM", h.leased(), "")
	equal(t, "the last write", h.ok("cat", "private-a", "last"), "words")
}

func TestAllRefusesBadFlags(t *testing.T) {
	t.Parallel()
	h := newSQLite(t).host()
	for phrase, args := range map[string][]string{
		"DIR": {"--all", "ns"}, "go with --all": {"ns", "--prefix", "t/"}, "--at": {"--all", "--at", "snap"}, "at least": {"--all", "--idle-timeout", "0"},
	} {
		h.fsmount(slices.Concat([]string{"mount"}, args, []string{h.folder("mnt")})...).exits(exitUsage, phrase)
	}
}
