package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/pgtest"
)

var (
	crashFaults  = flag.Int("faults", 24, "faults that the crash test injects")
	crashWorkers = flag.Int("workers", 3, "databases that it works on at once; every third is SQLite")
)

// outcome is what a fault may cost.
type outcome int

const (
	unnoticed        outcome = iota // no error, and nothing lost
	keepAcknowledged                // errors, but nothing acknowledged is lost
	keepSynced                      // errors, and what followed the last fsync may be lost
)

// fault strikes while the writer runs. If it ends the mount, it leaves a new one in c.m.
type fault struct {
	name     string
	postgres bool
	outcome  outcome
	inject   func(c *crasher)
}

var faults = []fault{
	{"kill -9 and restart", false, keepAcknowledged, func(c *crasher) {
		c.m.kill()
		c.m = c.m.restart()
	}},
	{"host lost", false, keepSynced, func(c *crasher) {
		c.m.kill()
		c.takeOver()
	}},
	{"takeover", false, keepAcknowledged, func(c *crasher) { c.takeOver().ends(exitOwned) }},
	{"frozen owner", false, keepSynced, func(c *crasher) {
		c.freeze(c.m)
		old := c.takeOver()
		before := c.m.tree()
		old.thaw()
		old.ends(exitOwned)
		c.m = c.m.remount()
		sameTree(c.t, c.m.tree(), before, file.exact)
	}},
	{"Postgres crash", true, unnoticed, func(c *crasher) { crash(c.server, 0) }},
	{"Postgres crash and kill -9", true, keepAcknowledged, func(c *crasher) {
		c.server.Stop(pgtest.Immediate)
		c.m.kill()
		c.server.Start()
		c.m = c.m.restart()
	}},
	{"cut connections", true, unnoticed, func(c *crasher) {
		for range 3 {
			c.network.cut()
			c.pause(20 * time.Millisecond)
		}
	}},
	{"stalled connections", true, unnoticed, func(c *crasher) {
		c.network.stall()
		c.pause(time.Second)
		pick(c.random, func() {}, c.network.cut)()
		c.network.heal()
	}},
}

// TestCrashes injects faults under a writer, and checks what is left against its record.
func TestCrashes(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	survived := map[string]int{}
	t.Cleanup(func() {
		total := 0
		for _, name := range slices.Sorted(maps.Keys(survived)) {
			t.Logf("%5d  %s", survived[name], name)
			total += survived[name]
		}
		t.Logf("%5d  of %d faults survived, with -seed %d -workers %d", total, *crashFaults, *seed, *crashWorkers)
	})
	for worker := range *crashWorkers {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			c := newCrasher(t, worker)
			for n, round := worker, 0; n < *crashFaults; n, round = n+*crashWorkers, round+1 {
				f := c.faults[(worker+round)%len(c.faults)]
				c.survive(f, n)
				mu.Lock()
				survived[c.kind+": "+f.name]++
				mu.Unlock()
			}
		})
	}
}

// crasher works on one database.
type crasher struct {
	*database
	kind    string
	faults  []fault
	server  *pgtest.Server
	network *relay
	random  *rand.Rand
	m       *mount
	state   contents
}

func newCrasher(t *testing.T, worker int) *crasher {
	c := &crasher{kind: "Postgres", faults: faults, state: contents{}}
	if worker%3 == 2 {
		c.kind, c.database = "SQLite", newSQLite(t)
		c.faults = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.postgres })
	} else {
		c.server, c.database = newCluster(t, "shared_buffers=16MB")
		c.network = c.relay()
	}
	c.m = c.newHost().mount("ns")
	c.m.sh("mkdir a b; sync .")
	return c
}

func (c *crasher) newHost() *host {
	if c.network == nil {
		return c.host()
	}
	return c.host().via(c.network.url)
}

func (c *crasher) pause(longest time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(longest))))
}

func (c *crasher) takeOver() (old *mount) {
	old, c.m = c.m, c.newHost().mount("ns", "--takeover")
	return old
}

func (c *crasher) survive(f fault, n int) {
	t := c.t
	c.deadline.Reset(testDeadline)
	c.random = rand.New(rand.NewPCG(*seed, uint64(n)))
	history := newRecord(c.state)
	defer func() {
		if t.Failed() {
			t.Logf("at fault %d (%s on %s) of -seed %d", n, f.name, c.kind, *seed)
		}
	}()

	due, over := make(chan struct{}), new(atomic.Bool)
	writer := c.startWriter(history, due, over)
	select {
	case <-due:
	case <-writer.done:
		t.Fatalf("before the fault: %v", writer.err)
	}
	c.pause(3 * time.Millisecond)
	f.inject(c)
	over.Store(true)
	err := writer.result()

	promised := history.acknowledged
	switch f.outcome {
	case unnoticed:
		must(t, err)
		c.m.stop()
		c.m = c.newHost().mount("ns")
	case keepSynced:
		promised = history.synced
	}
	files := c.m.tree()
	c.state = contents{}
	for name, found := range files {
		if !found.isDir() {
			c.state[name] = []byte(found.content)
		}
	}
	must(t, history.check(c.state, promised))
	c.m.sync()
	equal(t, "usage", c.m.host.usage("ns"), files.recount())
	c.m.host.ok("fsck")
	for _, dir := range mountsUnder(c.root) {
		if dir != c.m.dir {
			must(t, unix.Unmount(dir, unix.MNT_DETACH)) // a lost host's
		}
	}
}

// startWriter works until its first error, or until shortly after the fault is over.
// It closes due at the step where the fault should strike.
func (c *crasher) startWriter(history *record, due chan struct{}, over *atomic.Bool) *call {
	random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
	root, err := os.Open(c.m.dir)
	must(c.t, err)
	return begin(c.t, func() error {
		defer root.Close()
		strike := 5 + random.IntN(60)
		for i, left := 0, 15; left > 0; i++ {
			if i == strike {
				close(due)
			}
			if err := history.try(history.nextStep(random), int(root.Fd())); err != nil {
				return err
			}
			switch {
			case over.Load():
				left--
			case i > strike+50:
				time.Sleep(10 * time.Millisecond) // keeps the record small through a slow fault
			case random.IntN(40) == 0:
				time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond) // lets background commits in
			}
		}
		return nil
	})
}
