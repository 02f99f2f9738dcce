package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// race runs n commands whose input ends at the same moment, and returns the
// numbers of those that succeed. The others must exit with the code of a refusal.
func race(h *host, n, refusal int, command func(i int) (stdin string, args []string), meanwhile func()) (winners []int) {
	h.t.Helper()
	gate, err := os.Open(h.folder("gate"))
	must(h.t, err)
	must(h.t, unix.Flock(int(gate.Fd()), unix.LOCK_EX))
	var racers []*process
	for i := range n {
		stdin, args := command(i)
		const script = `exec 3>&1; { cat; echo waiting >&3; flock -s "$0" true; } | fsmount "$@"`
		racers = append(racers, h.fed(stdin).exec(append([]string{"bash", "-c", script, gate.Name()}, args...)...))
	}
	for _, p := range racers {
		p.prints("waiting")
	}
	must(h.t, gate.Close())
	meanwhile()
	for i, p := range racers {
		if p.wait() == 0 {
			winners = append(winners, i)
		} else {
			p.exits(refusal)
		}
	}
	return winners
}

func TestRacingCommands(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) {
		h := db.host().with("FSMOUNT_MAX_BYTES=1000")
		raceForRoom(h, "new", nil)
		raceForRoom(h, "mounted", h.mount("mounted"))
		raceOnOneFile(h, "alone")
		h.mount("beside")
		raceOnOneFile(h, "beside")
	})
}

// raceForRoom makes 24 writes of 100 bytes into 1,000. A mount, if there is one, makes a third of them.
func raceForRoom(h *host, ns string, m *mount) {
	content, commands, admitted := strings.Repeat("x", 100), 24, 0
	if m != nil {
		commands = 16
	}
	winners := race(h, commands, exitQuota, func(i int) (string, []string) {
		return content, []string{"put", ns, fmt.Sprintf("by/%d/file", i)}
	}, func() {
		for i := commands; i < 24; i++ {
			h.ok("usage", ns) // or the mount would be done before the others had begun
			if err := m.put(fmt.Sprint(i), content); err == nil {
				admitted++
			} else if !errors.Is(err, syscall.EDQUOT) {
				h.t.Fatal(err)
			}
		}
	})
	equal(h.t, "writes admitted", admitted+len(winners), 10)
	equal(h.t, "bytes used", h.usage(ns).Bytes, 1000)
	if len(winners) > 0 {
		equal(h.t, "folders made", len(strings.Fields(h.ok("ls", ns, "by"))), len(winners))
	}
}

func raceOnOneFile(h *host, ns string) {
	h.fed("first").ok("put", ns, "file")
	var file struct{ Version int64 }
	h.json(&file, "stat", ns, "file")
	winners := race(h, 8, exitExists, func(i int) (string, []string) {
		return fmt.Sprint(i), []string{"put", ns, "file", "--if-version", fmt.Sprint(file.Version)}
	}, func() {})
	equal(h.t, "winners of one version", len(winners), 1)
	equal(h.t, "the file", h.ok("cat", ns, "file"), fmt.Sprint(winners[0]))

	race(h, 8, 0, func(i int) (string, []string) {
		return fmt.Sprintf("%d\nall\n%d\n", i, (i+1)%8), []string{"append", ns, "seen", "--unique"}
	}, func() {})
	records := slices.Sorted(strings.FieldsSeq(h.ok("cat", ns, "seen")))
	equal(h.t, "records", strings.Join(records, " "), "0 1 2 3 4 5 6 7 all")
}
