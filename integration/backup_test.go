package integration

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/pgtest"
)

// pgTool runs one of Postgres's own programs.
func (db *database) pgTool(name string, args ...string) {
	db.t.Helper()
	bin, err := pgtest.BinDir()
	must(db.t, err)
	db.host().exec(append([]string{filepath.Join(bin, name), "--dbname", db.url}, args...)...).exits(0)
}

func (db *database) backUp() (archive string) {
	db.t.Helper()
	archive = filepath.Join(db.folder("backup"), "fsmount.dump")
	db.pgTool("pg_dump", "--format=custom", "--schema=fsmount", "--file", archive)
	return archive
}

func (db *database) restore(archive string) {
	db.t.Helper()
	db.sql("DROP SCHEMA IF EXISTS fsmount CASCADE")
	db.pgTool("pg_restore", "--single-transaction", "--no-owner", archive)
}

func TestBackupOfALiveMount(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m := db.host().mount("ns", "--max-files", "99")
	m.write("base", "saved\n")
	m.changeEverything()
	m.sync()
	before := m.tree()
	archive := db.backUp()
	must(t, m.appendSynced("base", "after the backup"))

	other := newPostgres(t)
	other.restore(archive)
	other.host().ok("fsck")
	copied := other.host().mount("ns", "--takeover")
	sameTree(t, copied.tree(), before, file.exact)
	equal(t, "the limit", copied.host.limits("ns").MaxFiles, 99)
	copied.write("new", "written after the restore")
	copied.remountUnchanged()
}

// goBackUnder restores a backup while m has changes to save, and requires that m gives up.
func (db *database) goBackUnder(m *mount, network *relay, archive string) (last tree) {
	db.t.Helper()
	db.unsavedUntil(m, func() {
		m.sh("echo journalled > lost/new; echo more >> lost/f")
		last = m.tree()
	}, network.unplug)
	fsync := begin(db.t, m.fsync)
	db.restore(archive)
	network.heal()
	refused(db.t, "fsync", fsync.result(), unix.ESTALE)
	m.ends(exitOwned, "recover")
	return last
}

const lostWithTheDatabase = "mkdir lost; echo gone | tee -a base lost/f; sync ."

// TestDatabaseGoesBackInTime restores a backup in which the running mount holds the
// lease. Its journal may still reach back that far, so either whole state is right.
func TestDatabaseGoesBackInTime(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	network := db.relay()
	m := db.host().via(network.url).mount("ns")
	must(t, m.appendSynced("base", "in the backup"))
	want, archive := m.tree(), db.backUp()
	m.sh(lostWithTheDatabase)
	last := db.goBackUnder(m, network, archive)
	m = m.restart("--takeover")
	if len(m.host.journals()) == 0 {
		want = last
	}
	sameTree(t, m.tree(), want, file.exact)
}

func TestRecoverWithTheBaseGone(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	network := db.relay()
	h := db.host().via(network.url)
	h.run("ns", "echo in the backup > base").exits(0)
	archive := db.backUp()
	h.run("ns", lostWithTheDatabase).exits(0)
	db.goBackUnder(h.mount("ns"), network, archive)

	equal(t, "the namespace", h.run("ns", "ls; cat base").exits(0, "recover").stdout(), "base\nin the backup\n")
	h.fsmount("recover", h.onlyJournal(), "rescued").exits(0, "only what the journal")
	h.run("rescued", "grep -rqx journalled .; grep -rqa more .").exits(0)
}

// TestJournalMeetsAnotherHistory restores a backup, after which another host
// makes as many commits as were lost, so that only their identity differs.
func TestJournalMeetsAnotherHistory(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.host().ok("limits", "ns", "--preset", "dev")
	archive := db.backUp()
	newest := func() (seq int64) {
		db.sql("SELECT max(seq) FROM fsmount.commits", &seq)
		return seq
	}
	m, _ := db.killedWithUnsaved()
	base := newest()
	db.restore(archive)
	heir := db.host().mount("ns")
	for newest() < base {
		must(t, heir.appendSynced("other", "x"))
	}
	heir.stop()

	equal(t, "the files", m.restart().sh("ls"), "other\n")
	m.host.ok("recover", m.host.onlyJournal(), "rescued")
	m.host.run("rescued", "grep -qx temporary d/e/moved").exits(0)
}

func TestDamagedContent(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		h := db.host()
		h.run("ns", "echo intact > neighbour").exits(0)
		h.run("ns", "mkdir docs; printf 'soon damaged' > docs/victim").exits(0)
		if db.isSQLite() {
			db.sqlite("UPDATE blocks SET data = CAST('SOON DAMAGED' AS BLOB) WHERE data = CAST('soon damaged' AS BLOB)").exits(0)
		} else {
			db.sql("UPDATE fsmount.blocks SET data = 'SOON DAMAGED' WHERE data = 'soon damaged'")
		}
		m := h.mount("ns")
		_, err := os.ReadFile(m.path("docs/victim"))
		refused(t, "reading the damaged file", err, unix.EIO)
		mentions(t, m.stderr(), "docs/victim")
		m.expect("neighbour", "intact\n")

		fsck := h.fsmount("fsck", "ns").exits(exitFailure)
		mentions(t, fsck.stdout()+fsck.stderr(), "docs/victim")
		m.write("docs/victim", "written afresh")
		m.remount().expect("docs/victim", "written afresh")
		h.ok("limits", "ns", "--history", "0")
		h.ok("gc", "ns")
	})
}

func TestFsckRecountsUsage(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	h := db.host()
	h.run("ns", "echo text > f").exits(0)
	db.sql("UPDATE fsmount.namespaces SET bytes = bytes + 1")
	h.fsmount("fsck").exits(exitFailure)
	db.sql("UPDATE fsmount.namespaces SET bytes = bytes - 1")
}

func TestRewritesAreCollected(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m := db.host().mount("ns")
	m.host.ok("limits", "ns", "--history", "0")
	for round := range 50 {
		m.write("f", noise(uint64(round), 100_000))
		m.sync()
	}
	m.host.ok("gc", "ns")
	var stored int64
	db.sql("SELECT sum(length(data)) FROM fsmount.blocks", &stored)
	atMost(t, "bytes stored", stored, 200_000)
	m.remountUnchanged()
}
