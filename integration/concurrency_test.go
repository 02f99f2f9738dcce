package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConcurrentChangesThenCrash(t *testing.T) {
	db := newPostgres(t)
	m := db.host().mount("races")
	replaceWhileReading(t, m)
	raceForOneName(t, m)
	moveIntoEachOther(t, m)
	deleteWhileListing(t, m)
	m.crashAndMove(db.host())
}

func replaceWhileReading(t *testing.T, m *mount) {
	const size = 10_000
	m.write("target", strings.Repeat("x", size))
	together(t, 8, func(i int) error {
		for range 60 {
			if i%2 == 0 {
				temp := fmt.Sprint("temp", i)
				if err := errors.Join(m.put(temp, strings.Repeat(fmt.Sprint(i), size)), os.Rename(m.path(temp), m.path("target"))); err != nil {
					return err
				}
				continue
			}
			data, err := os.ReadFile(m.path("target"))
			if err != nil {
				return err
			}
			if len(data) != size || strings.Count(string(data), string(data[:1])) != size {
				return fmt.Errorf("read %d bytes that no writer wrote", len(data))
			}
		}
		return nil
	})
}

func raceForOneName(t *testing.T, m *mount) {
	const prizes = 40
	var wins atomic.Int64
	together(t, 8, func(i int) error {
		for prize := range prizes {
			mine := fmt.Sprint("claim", i)
			if err := m.put(mine, mine); err != nil {
				return err
			}
			err := unix.Renameat2(unix.AT_FDCWD, m.path(mine), unix.AT_FDCWD, m.path(fmt.Sprint("prize", prize)), unix.RENAME_NOREPLACE)
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, unix.EEXIST) {
				return err
			}
		}
		return nil
	})
	equal(t, "winners", wins.Load(), prizes)
}

// moveIntoEachOther would cut both folders off from the root if two renames both won.
func moveIntoEachOther(t *testing.T, m *mount) {
	names := []string{"left", "right"}
	m.sh("mkdir left right; echo kept | tee left/file right/file")
	together(t, 2, func(i int) error {
		home, away := m.path(names[i]), m.path(names[1-i]+"/inner")
		for range 100 {
			err := unix.Rename(home, away)
			if err == nil {
				err = unix.Rename(away, home)
			} else if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINVAL) {
				continue
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	m.expect("left/file", "kept\n")
	m.expect("right/file", "kept\n")
}

func deleteWhileListing(t *testing.T, m *mount) {
	m.sh("mkdir crowd; cd crowd; seq -f 'a-rather-long-name-to-fill-several-replies-%g' 800 | xargs touch")
	dir := m.open("crowd", os.O_RDONLY)
	for {
		names, err := dir.Readdirnames(7)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		for _, name := range names {
			must(t, os.Remove(m.path("crowd/"+name))) // fails if a name comes twice
		}
	}
	must(t, dir.Close())
	must(t, os.Remove(m.path("crowd"))) // fails if one never came
}
