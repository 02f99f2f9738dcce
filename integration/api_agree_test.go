package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// Nothing here waits or syncs between a change on one side and the look from the other.
func TestAPIAndMountAgreeAtOnce(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, db *database) {
		m, api := db.host().mount("ns"), db.client()
		for _, agree := range []func(*testing.T, *mount, client){
			agreeOnNames, agreeOnSizes, agreeOnAWaitingAppend, agreeOnMappings, agreeOnListings,
			agreeOnWorkingFolders, agreeOnMountsChanges, agreeOnOpenRemovedFile,
		} {
			agree(t, m, api)
		}
	})
}

func agreeOnNames(t *testing.T, m *mount, api client) {
	m.lacks("new")
	m.lacks("deep")
	api.write("new", "one")
	api.write("deep/er/file", "two")
	m.expect("new", "one")
	m.expect("deep/er/file", "two")

	m.lacks("moved")
	api.move("new", "moved")
	m.lacks("new")
	m.expect("moved", "one")
	api.move("moved", "deep/er/file")
	m.expect("deep/er/file", "one")

	api.remove("deep")
	api.write("deep", "a file now")
	m.expect("deep", "a file now")
	must(t, os.Link(m.path("deep"), m.path("alias")))
	api.write("alias", "by either name")
	m.expect("deep", "by either name")
	api.remove("alias")
	equal(t, "links", m.stat("deep").Nlink, 1)
}

func agreeOnSizes(t *testing.T, m *mount, api client) {
	m.write("sized", "first")
	open := m.open("sized", os.O_RDONLY)
	for i, size := range []int{5, 9000, 4096, 3, 0, 2 << 20, 70_000, 70_000} {
		want := strings.Repeat(string(rune('a'+i)), size)
		api.write("sized", want)
		// Each way of looking gets its turn at being the first, which refreshes the rest.
		looks := []func(){
			func() { equal(t, "the open file is right", contentVia(t, open) == want, true) },
			func() { equal(t, "size", m.stat("sized").Size, int64(size)) },
			func() {
				end, err := open.Seek(0, unix.SEEK_END)
				must(t, err)
				equal(t, "end", end, int64(size))
			},
			func() { m.expect("sized", want) },
		}
		for k := range looks {
			looks[(i+k)%len(looks)]()
		}
	}
}

// The kernel chose this append's offset before the turn's change, and must not go on believing it.
func agreeOnAWaitingAppend(t *testing.T, m *mount, api client) {
	m.write("queue", "first\n")
	m.read("queue")
	f := m.open("queue", os.O_WRONLY|os.O_APPEND)
	var waiting *call
	must(t, api.Update(t.Context(), namespace.Hint{}, func(w *namespace.Writer) error {
		if waiting == nil {
			waiting = begin(t, func() error { _, err := f.WriteString("mount\n"); return err })
			waiting.endsWithin(50 * time.Millisecond)
		}
		return w.Append("queue", namespace.Bytes("guest\n"))
	}))
	must(t, waiting.result())
	cachedSize := func() uint64 {
		var cached unix.Statx_t
		must(t, unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_SIZE, &cached))
		return cached.Size
	}
	equal(t, "the size that the kernel has", cachedSize(), 18)
	m.expect("queue", api.read("queue"))
	api.add("queue", "again\n")
	equal(t, "the size that the kernel has", cachedSize(), 24)
	m.expect("queue", api.read("queue"))
}

func agreeOnMappings(t *testing.T, m *mount, api client) {
	m.write("mapped", strings.Repeat("a", 8192))
	f := m.open("mapped", os.O_RDWR)
	memory, err := unix.Mmap(int(f.Fd()), 0, 8192, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	defer func() { must(t, unix.Munmap(memory)) }()
	equal(t, "mapped byte", memory[5000], 'a')
	api.write("mapped", strings.Repeat("b", 8192))
	equal(t, "mapped bytes that the API wrote", strings.Count(string(memory), "b"), 8192)

	memory[0] = 'c'
	must(t, unix.Msync(memory, unix.MS_SYNC))
	equal(t, "a synced store", api.read("mapped")[:2], "cb")

	// Invalidating a dirty page makes the kernel write it, in the middle of the turn's end.
	memory[1] = 'd'
	api.add("mapped", "tail")
	must(t, unix.Msync(memory, unix.MS_SYNC))
	want := "cd" + strings.Repeat("b", 8190) + "tail"
	m.expect("mapped", want)
	equal(t, "the API has both the store and the append", api.read("mapped") == want, true)
}

func agreeOnListings(t *testing.T, m *mount, api client) {
	api.write("list/a", "")
	equal(t, "listing", m.names("list"), "a")
	api.write("list/b", "")
	equal(t, "listing", m.names("list"), "a b")
	api.move("list/a", "list/sub/c")
	equal(t, "listing", m.names("list"), "b sub")
	equal(t, "links of the folder", m.stat("list").Nlink, 3)
	api.remove("list/b")
	equal(t, "listing", m.names("list"), "sub")
	equal(t, "listing", m.names("list/sub"), "c")
}

func agreeOnWorkingFolders(t *testing.T, m *mount, api client) {
	api.write("home/work/notes", "kept")
	m.sh(`top=$PWD; cd home/work; cat notes
		fsmount mv ns home/work elsewhere/job
		test "$(cat notes)" = kept; test ! -e "$top/home/work"
		test "$(env pwd -P)" = "$top/elsewhere/job"; test "$(ls ..)" = job
		echo made >new; test "$(fsmount cat ns elsewhere/job/new)" = made
		fsmount rm -r ns elsewhere
		test -z "$(ls -A)"; test ! -e notes; test ! -e "$top/elsewhere"
		if touch late 2>/dev/null; then exit 1; fi
		fsmount mkdir ns elsewhere/job
		if mkdir late 2>/dev/null; then exit 1; fi
		cd "$top/elsewhere/job"; touch again`)
	equal(t, "the new folder", api.read("elsewhere/job/again"), "")
}

func agreeOnMountsChanges(t *testing.T, m *mount, api client) {
	f := m.create("draft")
	for _, want := range []string{"a", "ab", "abc"} {
		_, err := f.WriteString(want[len(want)-1:])
		must(t, err)
		equal(t, "a file that is still open", api.read("draft"), want)
	}
	must(t, f.Truncate(1))
	api.add("draft", "z")
	m.expect("draft", "az")
	must(t, os.Mkdir(m.path("done"), 0o755))
	must(t, os.Rename(m.path("draft"), m.path("done/final")))
	listed, err := api.List(t.Context(), "done", 1)
	must(t, err)
	equal(t, "names listed", len(listed), 1)
	must(t, os.Remove(m.path("done/final")))
	_, err = api.Stat(t.Context(), "done/final")
	refused(t, "stat of a removed file", err, namespace.ErrNotFound)
	must(t, f.Close())
}

func agreeOnOpenRemovedFile(t *testing.T, m *mount, api client) {
	before, content := api.used(), strings.Repeat("x", 1000)
	_, err := api.SetLimits(t.Context(), quota.Limits{MaxBytes: before + 1500})
	must(t, err)
	api.write("doomed", content)
	f := m.open("doomed", os.O_RDWR|os.O_APPEND)
	api.remove("doomed")
	m.lacks("doomed")
	_, err = f.WriteString("more")
	must(t, err)
	m.sync()
	must(t, api.Collect(t.Context()))
	equal(t, "the removed file", contentVia(t, f), content+"more")
	equal(t, "bytes charged while it is open", api.used(), before+1004)
	_, err = api.WriteText(t.Context(), "next", content)
	_, isQuota := errors.AsType[*quota.Error](err)
	equal(t, fmt.Sprint("a refusal by the quota, not ", err), isQuota, true)
	refused(t, "the mount's write", m.put("next", content), syscall.EDQUOT)

	must(t, f.Close())
	api.write("next", content)
	// The mount knows this one too, but nobody has it open.
	m.expect("next", content)
	api.remove("next")
	equal(t, "bytes charged at the end", api.used(), before)
}

// As tail -f does, readers keep asking for the bytes past those that they have.
func TestTailOfAFileThatTheAPIExtends(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m, api := db.host().mount("ns"), db.client()
	const line, lines = "one more line\n", 30
	api.write("log", line)
	var acknowledged atomic.Int64
	var tails []*call
	for _, mounted := range []*mount{m, db.host().follow()} {
		f := mounted.open("log", os.O_RDONLY)
		tails = append(tails, begin(t, func() error {
			for buf, n := make([]byte, 4096), 0; n < lines*len(line) && t.Context().Err() == nil; {
				due := int(acknowledged.Load())
				// This stands for whatever makes the kernel ask for the size, as any READ does.
				_ = unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, &unix.Statx_t{})
				n, _ = unix.Pread(int(f.Fd()), buf, 0)
				if n < 0 || string(buf[:n]) != strings.Repeat(line, n/len(line)) || mounted == m && n < due {
					return fmt.Errorf("with %d bytes acknowledged, read %d: %q", due, n, buf[max(0, n-30):max(0, n)])
				}
			}
			return nil
		}))
	}
	for i := 2; i <= lines; i++ {
		must(t, api.Update(t.Context(), namespace.Hint{}, func(w *namespace.Writer) error {
			err := w.Append("log", namespace.Bytes(line))
			for k := range 20 { // more to tell the kernel of
				err = errors.Join(err, w.Mkdir(fmt.Sprint(i, "-", k)))
			}
			return err
		}))
		acknowledged.Store(int64(i * len(line)))
	}
	for _, tail := range tails {
		must(t, tail.result())
	}
}

// A lookup that was answered just before a change must not leave its answer in the kernel's cache.
func TestLookupsRacingAPIWritesLeaveNothingStale(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m, api := db.host().mount("ns"), db.client()
	const rounds, files = 8, 40
	for round := range rounds {
		name := func(i int) string { return fmt.Sprintf("%d/%d", round, i) }
		putEvery := func(step int, content string, last func()) error {
			return api.Update(t.Context(), namespace.Hint{}, func(w *namespace.Writer) (err error) {
				for i := 0; i < files && err == nil; i += step {
					err = w.Put(name(i), namespace.Bytes(content))
				}
				last()
				return err
			})
		}
		must(t, putEvery(2, "old", func() {}))
		var next atomic.Int64
		var lookers *call
		must(t, putEvery(1, "newer", func() {
			lookers = begin(t, func() error {
				together(t, 4, func(int) error {
					for i := next.Add(1) - 1; i < files; i = next.Add(1) - 1 {
						_ = unix.Nanosleep(&unix.Timespec{Nsec: int64(round%8+1) * 100_000}, nil)
						_, _ = os.Lstat(m.path(name(int(i)))) // either answer is right
					}
					return nil
				})
				return nil
			})
		}))
		must(t, lookers.result())
		for i := range files {
			equal(t, "size of "+name(i), m.stat(name(i)).Size, 5)
		}
	}
}
