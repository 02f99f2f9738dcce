package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/namespace"
)

// event is one call in a history. Result is what it read, or else "", absent or taken.
type event struct {
	Mounted                  bool
	Verb, Path, Text, Result string
	Start, End               int64
}

const absent, taken = "(absent)", "(taken)"

// historyVerbs has what is done to each file. Texts are all of one length, which
// divides a page, since neither a read nor a write of a mount is atomic otherwise.
var historyVerbs = map[string][]string{
	"value": {"read", "read", "replace"},
	"log":   {"read", "read", "append"},
	"lock":  {"read", "create", "remove"},
}

var fileModel = porcupine.Model{
	Init: func() any { return absent },
	Step: func(state, input, _ any) (bool, any) {
		content, e := state.(string), input.(event)
		switch {
		case e.Verb == "read":
			return e.Result == content, content
		case e.Verb == "append":
			return e.Result == "", strings.TrimPrefix(content, absent) + e.Text
		case e.Verb == "create" && content != absent:
			return e.Result == taken, content
		case e.Verb == "create":
			return e.Result == "", ""
		case e.Verb == "remove" && content == absent:
			return e.Result == absent, content
		case e.Verb == "remove":
			return e.Result == "", absent
		}
		return e.Result == "", e.Text
	},
}

func (e event) viaAPI(ctx context.Context, ns *namespace.Namespace) (read []byte, err error) {
	switch e.Verb {
	case "read":
		return ns.Read(ctx, e.Path)
	case "replace":
		_, err = ns.WriteText(ctx, e.Path, e.Text)
	case "append":
		_, err = ns.Append(ctx, e.Path, []byte(e.Text))
	case "create":
		_, err = ns.Write(ctx, e.Path, nil, namespace.NoClobber())
	case "remove":
		err = ns.Remove(ctx, e.Path, false)
	}
	return nil, err
}

func (e event) viaMount(dir string) ([]byte, error) {
	path := filepath.Join(dir, e.Path)
	write := func(path string, flag int, text string) error {
		f, err := os.OpenFile(path, os.O_WRONLY|flag, 0o644)
		if err != nil {
			return err
		}
		_, err = f.WriteString(text)
		return errors.Join(err, f.Close())
	}
	switch draft := path + strconv.Itoa(os.Getpid()); e.Verb {
	case "read":
		return os.ReadFile(path)
	case "replace":
		return nil, errors.Join(write(draft, os.O_CREATE, e.Text), unix.Rename(draft, path))
	case "append":
		return nil, write(path, os.O_APPEND, e.Text)
	case "create":
		return nil, write(path, os.O_CREATE|os.O_EXCL, "")
	}
	return nil, unix.Unlink(path)
}

// viaShared makes a call on a shared mount. One that only learns something, by reading or
// by being refused, may be told of a recent past, so it is made after taking a lock.
func (e event) viaShared(dir string) ([]byte, error) {
	if e.Verb != "read" {
		if _, err := e.viaMount(dir); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := refresh(dir); err != nil {
		return nil, err
	}
	return e.viaMount(dir)
}

// sharedClock reads the same in every process, and never goes back.
func sharedClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return now.Nano()
}

// makeHistory makes random calls through the API and a mount, and prints each as JSON.
func makeHistory(ctx context.Context, ns *namespace.Namespace, args []string) error {
	dir, paths := args[0], slices.Sorted(maps.Keys(historyVerbs))
	seed, _ := strconv.ParseUint(args[1], 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	awaitCue("ready")
	e := event{}
	for i := range 100 {
		// Staying with a file has one side look at once at what the other has just shown.
		if i == 0 || random.IntN(4) == 0 {
			e.Path = paths[random.IntN(len(paths))]
		}
		e.Mounted, e.Verb = random.IntN(2) == 0, historyVerbs[e.Path][random.IntN(3)]
		e.Text, e.Start = fmt.Sprintf("%03d%04d\n", seed%1000, i), sharedClock()
		var read []byte
		var err error
		switch {
		case !e.Mounted:
			read, err = e.viaAPI(ctx, ns)
		case args[2] == "shared":
			read, err = e.viaShared(dir)
		default:
			read, err = e.viaMount(dir)
		}
		switch e.End, e.Result = sharedClock(), string(read); {
		case errors.Is(err, fs.ErrNotExist):
			e.Result = absent
		case errors.Is(err, fs.ErrExist):
			e.Result = taken
		case err != nil:
			return fmt.Errorf("%+v: %w", e, err)
		}
		if err := json.NewEncoder(os.Stdout).Encode(e); err != nil {
			return err
		}
	}
	return nil
}

func TestHistoriesAreLinearizable(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) { checkHistories(t, db, "exclusive", db.host().mount("ns")) })
}

func TestSharedHistoriesAreLinearizable(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) { checkHistories(t, db, "shared", db.team(3)...) })
}

func checkHistories(t *testing.T, db *database, kind string, mounts ...*mount) {
	mounts[0].write("log", "begins:\n")
	histories := map[string][]porcupine.Operation{"log": {{Input: event{Verb: "replace", Text: "begins:\n"}}}}
	var processes []*process
	for i := range uint64(8) {
		processes = append(processes, db.host().play("historian", mounts[int(i)%len(mounts)].dir, fmt.Sprint(*seed*8+i), kind))
	}
	for _, p := range processes {
		p.prints("ready")
	}
	for _, p := range processes {
		p.cue()
	}
	for _, p := range processes {
		for line := range strings.Lines(strings.TrimPrefix(p.output(), "ready\n")) {
			var e event
			must(t, json.Unmarshal([]byte(line), &e))
			histories[e.Path] = append(histories[e.Path], porcupine.Operation{Input: e, Call: e.Start, Return: e.End})
		}
	}
	equal(t, "files with a history", len(histories), len(historyVerbs))
	for path, history := range histories {
		if result, info := porcupine.CheckOperationsVerbose(fileModel, history, patience); result != porcupine.Ok {
			t.Errorf("the history of %q is %s, around:\n%s", path, result, aroundTheFault(history, info))
		}
	}
}

// aroundTheFault describes the calls near the first that no order could include.
func aroundTheFault(history []porcupine.Operation, info porcupine.LinearizationInfo) (text string) {
	longest := slices.MaxFunc(append(info.PartialLinearizations()[0], nil), func(a, b []int) int { return len(a) - len(b) })
	stuck := sharedClock()
	for i, op := range history {
		if !slices.Contains(longest, i) {
			stuck = min(stuck, op.Return)
		}
	}
	slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Return - b.Return) })
	at := slices.IndexFunc(history, func(op porcupine.Operation) bool { return op.Return >= stuck })
	for _, op := range history[max(0, at-10):min(at+8, len(history))] {
		e := op.Input.(event)
		text += fmt.Sprintf("%7d to %7d µs  mounted=%-5v %-7s %q: %d bytes, ending %q\n",
			(e.Start-stuck)/1000, (e.End-stuck)/1000, e.Mounted, e.Verb, e.Text, len(e.Result), e.Result[max(0, len(e.Result)-32):])
	}
	return text
}
