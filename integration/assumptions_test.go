package integration

import (
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/pgtest"
)

func TestTheNameThatGoFuseReserves(t *testing.T) {
	t.Parallel()
	const name = ".go-fuse-epoll-hack"
	m := newSQLite(t).host().mount("ns")
	m.lacks(name)
	m.sh("n=" + name + "; mkdir $n; rmdir $n; ln -s f $n; mv $n link; echo mine > $n; ln -s $n other")
	m = m.remountUnchanged()
	m.expect("other", "mine\n")
	m.sh("rm " + name)
	m.lacks(name)
}

func TestReadingFromAStandby(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	standby := primary.Standby()
	db := newDatabase(t, primary.URL())
	m := db.host().mount("ns")
	m.write("f", "first")
	m.host.ok("snapshot", "ns", "first")
	must(t, m.appendSynced("f", ", second"))

	reader := db.host().via(standby.URL())
	eventually(t, "the standby has the change", func() bool { return reader.fsmount("cat", "ns", "f").output() == "first, second" })
	equal(t, "the snapshot", reader.run("ns", "cat f", "--at", "first").output(), "first")
	follower := reader.mount("ns", "--read-only")
	must(t, m.appendSynced("g", "third"))
	eventually(t, "the follower sees the change", func() bool { return contentOf(follower.path("g")) == "third" })
	follower.stop()
	m.stop()
	reader.fed("x").fsmount("put", "ns", "f").exits(exitFailure, "standby", "name the primary")
	reader.run("ns", "true").exits(exitFailure, "standby")
}

func TestDatabaseClosedForMaintenance(t *testing.T) {
	t.Parallel()
	db, other := newPostgres(t), newPostgres(t)
	s, name := db.host().mount("ns").startSyncer(), db.name()
	other.sql("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false")
	other.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE quote_ident(datname) = '" + name + "'")
	s.keepsWaiting("the writer", 1500*time.Millisecond)
	other.sql("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true")
	s.finish(db.host())
}
