package integration

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsmount/fsmount/namespace"
)

// Both sides write without a pause until the API has done its share, so each must let the other in.
func TestAPIAndShellAppendToOneFile(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) {
		m := db.host().mount("ns")
		const guests, each = 3, 15
		// Lines of this length often cross a page, where the kernel cuts a write in two.
		padding := strings.Repeat("x", 700)
		shell := m.host.shell(m.dir, `exec 3>>log; echo started; n=0
			until test -e "$HOME/enough"; do
				echo "shell $((n++)) `+padding+`" >&3
				if ((n % 50 == 0)); then tail -c 9000 log >/dev/null; fi
			done
			echo "$n" >count`).prints("started")
		clients := []client{db.client(), db.client(), db.client()}
		together(t, guests, func(g int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				_, err = clients[g].AppendLine(t.Context(), "log", fmt.Sprintf("guest%d %d %s", g, i, padding[:i]))
			}
			return err
		})
		m.host.raise("enough")
		shell.exits(0)

		log := m.read("log")
		equal(t, "the mount shows the bytes that are stored", log == clients[0].read("log"), true)
		counts, switches, last := map[string]int{}, 0, ""
		for line := range strings.Lines(log) {
			who, _, _ := strings.Cut(line, " ")
			pad := padding
			if who != "shell" {
				pad = padding[:counts[who]]
			}
			equal(t, "line", line, fmt.Sprintf("%s %d %s\n", who, counts[who], pad))
			counts[who]++
			if who == "shell" && last != who {
				switches++
			}
			last = who
		}
		equal(t, "the shell's lines", fmt.Sprintln(counts["shell"]), m.read("count"))
		equal(t, "the API's lines", counts["guest0"]+counts["guest1"]+counts["guest2"], guests*each)
		atMost(t, "API appends for each time that the shell got in", guests*each/switches, 10)
	})
}

// dawdle appends a line to "log" in an Update that takes a given time. On a given attempt it waits for its cue.
func dawdle(ctx context.Context, ns *namespace.Namespace, args []string) error {
	takes, _ := time.ParseDuration(args[0])
	stopAt, _ := strconv.Atoi(args[1])
	attempt := 0
	return ns.Update(ctx, namespace.Hint{}, func(w *namespace.Writer) error {
		if attempt++; attempt == stopAt {
			awaitCue("in my turn")
		} else {
			time.Sleep(takes)
		}
		return w.Append("log", namespace.Bytes("guest\n"))
	})
}

func TestGuestThatStallsInItsTurn(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) {
		m, api := db.host().mount("ns"), db.client()
		want := ""
		mountWrites := func() {
			t.Helper()
			must(t, begin(t, func() error { return m.appendSynced("log", "mount\n") }).result())
			want += "mount\n"
			equal(t, "the log", api.read("log"), want)
		}
		mountWrites()

		db.host().play("dawdler", "0s", "1").prints("in my turn").kill()
		mountWrites()

		// Its commit comes after the turn was taken back, so it must start again on top of the mount's.
		frozen := db.host().play("dawdler", "0s", "1").prints("in my turn")
		frozen.freeze()
		mountWrites()
		frozen.thaw()
		frozen.cue()
		frozen.exits(0)
		want += "guest\n"
		m.expect("log", want)

		// One that is slow every time gets a longer turn.
		db.host().play("dawdler", "700ms", "0").exits(0)
		want += "guest\n"
		mountWrites()
	})
}

func TestLongTurnHoldsUpNoReadAndEndsWithItsGuest(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m, api := db.host().mount("ns"), db.client()
	m.write("log", "mount\n")
	// Its first attempt earns it a second turn of 15 s.
	guest := db.host().play("dawdler", "5s", "2").prints("in my turn")
	start := time.Now()
	equal(t, "the log", api.read("log"), "mount\n")
	m.expect("log", "mount\n")
	guest.kill()
	must(t, m.appendSynced("log", "again\n"))
	atMost(t, "the wait", time.Since(start), 10*time.Second)
	equal(t, "the log", api.read("log"), "mount\nagain\n")
}

func TestAPIBesideASilentMount(t *testing.T) {
	t.Parallel()
	for name, silence := range map[string]func(*database, *mount){
		"frozen": (*database).freeze,
		"killed": func(_ *database, m *mount) { m.kill() },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryRoute(t, func(t *testing.T, db *database) {
				m, api := db.host().mount("ns"), db.client()
				open := m.open("file", os.O_WRONLY|os.O_CREATE|os.O_APPEND)
				start := time.Now()
				must(t, m.appendSynced("file", "saved\n")) // which renews the lease
				silence(db, m)
				equal(t, "a read", api.read("file"), "saved\n")
				info, err := api.Info(t.Context())
				must(t, err)
				mentions(t, info.Owner, strconv.Itoa(m.pid))
				atMost(t, "the wait of two reads", time.Since(start), lease-time.Second)

				api.add("file", "added\n")
				if waited := time.Since(start); waited < lease {
					t.Errorf("a write took the lease after only %v", waited)
				}
				if name == "frozen" {
					m.thaw()
					_, err := open.WriteString("late\n")
					refused(t, "the former owner's write", err, syscall.EIO, syscall.ESTALE, syscall.ENOTCONN, syscall.ECONNABORTED)
					m.wait()
				}
				equal(t, "the file", api.read("file"), "saved\nadded\n")
			})
		})
	}
}

func TestAPIWriteWaitsForAMountThatIsBrieflyFrozen(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m, api := db.host().mount("ns"), db.client()
	m.write("file", "mount\n")
	m.freeze()
	write := begin(t, func() error {
		_, err := api.AppendLine(t.Context(), "file", "guest")
		return err
	})
	write.keepsWaiting("a write", 3*time.Second)
	m.thaw()
	must(t, write.result())
	must(t, m.appendSynced("file", "mount\n"))
	m.expect("file", "mount\nguest\nmount\n")
}
