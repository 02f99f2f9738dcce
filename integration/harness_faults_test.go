package integration

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"
)

// failCommits makes every commit fail with an SQLSTATE, until allow is called.
// Leases are still renewed, so a mount goes on accepting changes however slow the test is.
func (db *database) failCommits(code string) (allow func()) {
	db.t.Helper()
	db.sql(`CREATE FUNCTION fsmount.refuse() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN RAISE 'refused by a trigger' USING ERRCODE = '` + code + `'; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON fsmount.commits EXECUTE FUNCTION fsmount.refuse()`)
	return func() {
		db.cutConnections() // or an attempt that is already on its way would succeed
		db.sql("DROP FUNCTION fsmount.refuse CASCADE")
	}
}

// holdCommits is failCommits with an error that waiting may cure.
func (db *database) holdCommits() (allow func()) {
	db.t.Helper()
	return db.failCommits(pgerrcode.DiskFull)
}

// cutConnections ends every other connection to the database.
func (db *database) cutConnections() {
	db.t.Helper()
	db.sql(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'`)
}

// lockContent makes every statement on files' content wait, until unlock is called.
func (db *database) lockContent() (unlock func()) {
	db.t.Helper()
	conn, err := pgx.Connect(db.t.Context(), db.url)
	must(db.t, err)
	unlock = func() { _ = conn.Close(context.Background()) }
	db.t.Cleanup(unlock)
	_, err = conn.Exec(db.t.Context(), "BEGIN; LOCK TABLE fsmount.blocks")
	must(db.t, err)
	return unlock
}

// unsavedUntil saves the file "base", and keeps some changes from being saved until a fault has struck.
func (db *database) unsavedUntil(m *mount, change, fault func()) {
	db.t.Helper()
	must(db.t, m.appendSynced("base", "saved\n"))
	allow := db.holdCommits()
	change()
	fault()
	allow()
}

// cutOff returns a mount that has saved "base", has not saved "unsaved", and cannot reach the database.
func (db *database) cutOff(flags ...string) (*mount, *relay) {
	db.t.Helper()
	network := db.relay()
	m := db.host().via(network.url).mount("ns", flags...)
	db.unsavedUntil(m, func() { m.write("unsaved", "journalled") }, network.unplug)
	return m, network
}

// smallDisk mounts a tmpfs.
func (s *sandbox) smallDisk(size string) string {
	s.t.Helper()
	dir := s.folder("disk")
	must(s.t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	return dir
}

// fill takes all the room on a small disk, until free is called.
func fill(t *testing.T, disk string) (free func()) {
	t.Helper()
	ballast := filepath.Join(disk, "ballast")
	refused(t, "filling the disk", os.WriteFile(ballast, make([]byte, 64<<20), 0o600), unix.ENOSPC)
	return func() { must(t, os.Remove(ballast)) }
}
