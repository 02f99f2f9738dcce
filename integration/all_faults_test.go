package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAllOutlivesOneNamespace(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		m, elsewhere := db.host().mountAll(), db.host()
		bystander := m.add("bystander").startSyncer()

		owner := elsewhere.mount("owned")
		owner.write("f", "theirs")
		refused(t, "a write to one that is owned elsewhere", m.put("owned/g", ""), unix.EBUSY)
		m.sh("ls -l . >/dev/null; df owned >/dev/null")
		owner.stop()
		m.expect("owned/f", "theirs")

		lost := m.add("lost")
		lost.write("f", "mine")
		old := lost.open("f", os.O_RDWR)
		thief := elsewhere.mount("lost", "--takeover")
		thief.expect("f", "mine")
		thief.write("f", "taken")
		_, err := old.WriteString("late")
		refused(t, "a write to one that is lost", err, unix.ESTALE)
		refused(t, "a new path into it", lost.put("g", ""), unix.EBUSY)
		m.host.ok("flush", m.dir)
		thief.stop()
		lost.expect("f", "taken")
		refused(t, "the old descriptor", old.Sync(), unix.ESTALE)
		_ = old.Close()

		m.add("dropped").write("f", "text")
		elsewhere.ok("drop", "dropped", "--yes", "--force")
		m.lacks("dropped/f")
		eventually(t, "the dropped one has gone", func() bool { return os.IsNotExist(unix.Stat(m.path("dropped"), &unix.Stat_t{})) })
		equal(t, "one made anew", m.add("dropped").names("."), "")

		bystander.finishIn(m, elsewhere)
	})
}

// finishIn is finish for a syncer in a mount of all.
func (s *syncer) finishIn(all *mount, elsewhere *host) {
	s.t.Helper()
	s.m = &mount{all.process, all.host, s.m.ns, all.dir}
	s.finish(elsewhere)
}

func TestAllIsNotHeldUpByABacklog(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m := db.host().mountAll()
	quiet := m.add("quiet").wake()
	unlock := db.lockContent()
	var floods []*process
	for i := range 3 {
		floods = append(floods, m.host.shell(m.add(fmt.Sprint(i)).dir, "head -c 24M /dev/zero >big"))
	}
	const shared = 32 << 20
	eventually(t, "the shared budget is spent", func() bool { return m.status().UnsavedBytes >= shared })
	time.Sleep(moment)
	atMost(t, "unsaved bytes", m.status().UnsavedBytes, shared+1<<20)
	atOnce(t, "a write beside the backlog", func() { quiet.write("f", "text") })
	unlock()
	for _, flood := range floods {
		flood.exits(0)
	}
}

func TestAllReplaysItsJournalsAtOnce(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m := db.host().mountAll()
	a, b := m.add("a"), m.add("b").wake()
	db.unsavedUntil(a, func() { a.write("f", "first"); b.write("f", "second") }, m.kill)
	m = m.restart(briefIdle)
	m.rests() // with no call on either
	equal(t, "what was acknowledged", db.host().ok("cat", "a", "f")+db.host().ok("cat", "b", "f"), "firstsecond")
	equal(t, "journals left", m.host.shell(m.host.state, "ls journals").output(), "")
}

func TestAllPausesForAnOutage(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	network := db.relay()
	m := db.host().via(network.url).mountAll("--idle-timeout=1s")
	resting := m.add("resting")
	resting.write("f", "text")
	m.rests()
	awake := m.add("awake")
	db.unsavedUntil(awake, func() { awake.write("unsaved", "journalled") }, network.unplug)
	calls := []*process{m.host.shell(m.dir, "sync awake"), m.host.shell(m.dir, "cat resting/f")}
	for _, c := range calls {
		c.keepsWaiting("a call in an outage", 1500*time.Millisecond)
	}
	network.heal()
	equal(t, "the calls' output", calls[0].output()+calls[1].output(), "text")
	m.rests()
	equal(t, "what was unsaved", db.host().ok("cat", "awake", "unsaved"), "journalled")
}
