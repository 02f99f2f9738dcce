package integration

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

var modelSteps = flag.Int("model-steps", 6000, "operations in each run of the model test")

func TestModel(t *testing.T) {
	stream := uint64(0)
	onBoth(t, func(t *testing.T, db *database) {
		stream++
		runModel(t, db.host(), stream, *modelSteps)
	})
}

func TestSharedModel(t *testing.T) { runModel(t, newPostgres(t).host(), 3, *modelSteps/4, "--shared") }

// runModel does the same random operations in a mount and on the local disk.
func runModel(t *testing.T, h *host, stream uint64, steps int, flags ...string) {
	m := h.mount("model", flags...)
	subject, disk := newSide(m.dir), newSide(h.folder("disk"))
	var history []string
	t.Cleanup(func() {
		subject.closeAll()
		disk.closeAll()
		if t.Failed() {
			t.Logf("-seed %d, ending with:\n%s", *seed, strings.Join(history[max(0, len(history)-25):], "\n"))
		}
	})
	random := dice{rand.New(rand.NewPCG(*seed, stream)), disk.root}
	for step := 1; step <= steps; step++ {
		op := random.operation()
		want, wantErr := op.do(disk)
		if errors.Is(wantErr, unix.EOPNOTSUPP) {
			continue // the local disk is not ext4, and cannot say what is right
		}
		got, gotErr := op.do(subject)
		history = append(history, fmt.Sprintf("%d: %s = %v", step, op.name, wantErr))
		if got != want || !errors.Is(gotErr, wantErr) {
			t.Fatalf("%s:\n got %v, %.300s\nwant %v, %.300s", op.name, gotErr, got, wantErr, want)
		}
		if step%100 == 0 {
			sameTree(t, m.tree(), readTree(t, disk.root), file.modelled)
		}
		if step%750 == 0 || step == steps {
			subject.closeAll()
			disk.closeAll()
			m = m.remountUnchanged(flags...)
			// Once more, so that the next operations meet a tree that is not loaded.
			m = m.remount(flags...)
			history = append(history, "remount")
		}
	}
}

// latestSetTime is above every time that the model sets, and below the clock.
const latestSetTime = 1_500_000_000

// modelled shows a time that was set, and so also which operations replace it with the clock's.
func (f file) modelled() string {
	if f.Mtim.Sec >= latestSetTime {
		return f.portable() + " modified lately"
	}
	return f.dated()
}

// side is one of the two directories, with the descriptors open in it.
type side struct {
	root string
	fds  [4]int
}

func newSide(root string) *side { return &side{root, [4]int{-1, -1, -1, -1}} }

func (s *side) path(name string) string { return s.root + "/" + name }

func (s *side) close(slot int) error {
	fd := s.fds[slot]
	s.fds[slot] = -1
	return unix.Close(fd)
}

func (s *side) closeAll() {
	for slot := range s.fds {
		_ = s.close(slot)
	}
}
