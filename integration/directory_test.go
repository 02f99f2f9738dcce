package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// features make a mount a real directory. Each uses something, and returns a
// check that must hold both then and after a remount.
var features = []struct {
	name string
	use  func(t *testing.T, m *mount) (check func(m *mount))
}{
	{"any bytes", anyBytes},
	{"special files", specialFiles},
	{"times of any year", timesOfAnyYear},
	{"atime", atimeOnlyWhenSet},
	{"xattrs", largeAndEmptyXattrs},
	{"holes", holes},
	{"mmap", mappedWrites},
	{"locks", locks},
	{"rename flags", renameFlags},
	{"open but deleted", openButDeleted},
	{"seekdir", seekdir},
}

func TestRealDirectory(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) {
		for _, feature := range features {
			t.Run(feature.name, func(t *testing.T) {
				m := newDatabase(t, db.url).host().mount(feature.name)
				check := feature.use(t, m)
				check(m)
				check(m.remountUnchanged())
			})
		}
	})
}

func anyBytes(t *testing.T, m *mount) func(*mount) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	longest := strings.NewReplacer("\x00", "", "/", "_").Replace(string(all))
	content := "\xef\xbb\xbf\r\n" + string(all) + noise(1, 2_500_000)
	target := strings.Repeat(string(all[1:]), 17)[:4095]
	m.write(longest, content)
	must(t, os.Link(m.path(longest), m.path("hard")))
	must(t, os.Symlink(target, m.path("soft")))
	refused(t, "a name of 256 bytes", m.put(longest+"x", ""), unix.ENAMETOOLONG)
	return func(m *mount) {
		m.expect(longest, content)
		equal(t, "the link's inode", m.stat("hard").Ino, m.stat(longest).Ino)
		equal(t, "the link's target", m.tree()["soft"].content, target)
	}
}

func specialFiles(t *testing.T, m *mount) func(*mount) {
	must(t, unix.Mkfifo(m.path("fifo"), 0o600))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: m.path("socket")})
	must(t, err)
	listener.SetUnlinkOnClose(false)
	conn, err := net.Dial("unix", m.path("socket"))
	must(t, err)
	must(t, errors.Join(conn.Close(), listener.Close()))
	return func(m *mount) {
		equal(t, "through the FIFO", m.sh("test -p fifo; test -S socket; echo hello > fifo & cat fifo; wait"), "hello\n")
	}
}

func timesOfAnyYear(t *testing.T, m *mount) func(*mount) {
	years := []int{-5000, 1, 1600, 1969, 1970, 2038, 2263, 9999, 300_000}
	moment := func(year int) unix.Timespec {
		return unix.Timespec{Sec: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), Nsec: 123_456_789}
	}
	for _, year := range years {
		m.write(fmt.Sprint(year), "")
		must(t, unix.UtimesNano(m.path(fmt.Sprint(year)), []unix.Timespec{moment(year + 1), moment(year)}))
	}
	return func(m *mount) {
		for _, year := range years {
			st := m.stat(fmt.Sprint(year))
			equal(t, "atime", st.Atim, moment(year+1))
			equal(t, "mtime", st.Mtim, moment(year))
		}
	}
}

func atimeOnlyWhenSet(t *testing.T, m *mount) func(*mount) {
	m.sh("mkdir d; echo text > d/f; touch -a -d @1000 d d/f; echo more >> d/f")
	return func(m *mount) {
		equal(t, "atimes", m.sh("grep -rq more d; stat --cached=never -c %X d d/f"), "1000\n1000\n")
	}
}

func largeAndEmptyXattrs(t *testing.T, m *mount) func(*mount) {
	want := map[string]string{"user.empty": "", "user.\xff=": "\x00\x01", "user." + strings.Repeat("k", 250): noise(2, 3000)}
	m.write("f", "")
	for name, value := range want {
		must(t, unix.Setxattr(m.path("f"), name, []byte(value), 0))
		must(t, unix.Setxattr(m.dir, name, []byte(value), 0))
	}
	return func(m *mount) {
		for name, f := range m.tree() {
			equal(t, "xattrs of "+name, fmt.Sprint(f.xattrs), fmt.Sprint(want))
		}
	}
}

func holes(t *testing.T, m *mount) func(*mount) {
	const mib = 1 << 20
	f := m.create("sparse")
	_, err := f.WriteAt([]byte(noise(3, 2*mib)), 2*mib)
	must(t, err)
	must(t, unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 3*mib, mib))
	must(t, errors.Join(f.Truncate(8*mib), f.Close()))
	return func(m *mount) {
		m.expect("sparse", strings.Repeat("\x00", 2*mib)+noise(3, 2*mib)[:mib]+strings.Repeat("\x00", 5*mib))
		equal(t, "allocated bytes", m.stat("sparse").Blocks*512, mib)
		f := m.open("sparse", os.O_RDONLY)
		defer f.Close()
		data, _ := f.Seek(0, unix.SEEK_DATA)
		hole, _ := f.Seek(data, unix.SEEK_HOLE)
		equal(t, "the data's range", [2]int64{data, hole}, [2]int64{2 * mib, 3 * mib})
		_, err := f.Seek(hole, unix.SEEK_DATA)
		refused(t, "seeking data in the last hole", err, unix.ENXIO)
	}
}

// mapNew makes a file and maps it. The descriptor is closed: the mapping outlives it.
func mapNew(t *testing.T, m *mount, name string, size int) []byte {
	t.Helper()
	f := m.create(name)
	must(t, f.Truncate(int64(size)))
	memory, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, errors.Join(err, f.Close()))
	return memory
}

func mappedWrites(t *testing.T, m *mount) func(*mount) {
	content := noise(4, 300_001)
	memory := mapNew(t, m, "mapped", len(content))
	copy(memory, content)
	m.sh("printf written | dd of=mapped conv=notrunc status=none")
	equal(t, "a write, seen through the mapping", string(memory[:7]), "written")
	must(t, unix.Munmap(memory))
	return func(m *mount) { m.expect("mapped", "written"+content[7:]) }
}

func locks(t *testing.T, m *mount) func(*mount) {
	m.write("lock", "0123456789")
	return func(m *mount) {
		first, second := m.open("lock", os.O_RDWR), m.open("lock", os.O_RDWR)
		lockByte := func(f *os.File, at int64) error {
			return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: at, Len: 1})
		}
		must(t, errors.Join(lockByte(first, 1), lockByte(second, 2), unix.Flock(int(first.Fd()), unix.LOCK_EX)))
		refused(t, "locking a locked byte", lockByte(second, 1), unix.EAGAIN)
		waiter := m.host.shell(m.dir, "flock lock true")
		waiter.keepsWaiting("flock", 100*time.Millisecond)
		must(t, first.Close())
		waiter.exits(0)
		must(t, errors.Join(lockByte(second, 1), second.Close()))
	}
}

func renameFlags(t *testing.T, m *mount) func(*mount) {
	m.sh("mkdir -p a/dir b; echo inner > a/dir/inner; echo file > b/file; sync .")
	rename := func(flags uint) error {
		return unix.Renameat2(unix.AT_FDCWD, m.path("a/dir"), unix.AT_FDCWD, m.path("b/file"), flags)
	}
	refused(t, "NOREPLACE", rename(unix.RENAME_NOREPLACE), unix.EEXIST)
	must(t, rename(unix.RENAME_EXCHANGE))
	return func(m *mount) {
		m.expect("a/dir", "file\n")
		m.expect("b/file/inner", "inner\n")
		equal(t, "links of the parents", m.sh("stat -c %h a b"), "2\n3\n")
	}
}

func openButDeleted(t *testing.T, m *mount) func(*mount) {
	content := noise(5, 1_500_000)
	m.write("ghost", content)
	deleted := m.stat("ghost").Ino
	f := m.open("ghost", os.O_RDWR)
	m.sh("sync .; rm ghost; sync .")
	m.host.ok("gc")
	_, err := f.WriteAt([]byte("more"), int64(len(content)))
	must(t, errors.Join(err, f.Sync(), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)))
	got, err := io.ReadAll(f)
	must(t, errors.Join(err, f.Close()))
	equal(t, "the deleted file is whole", string(got) == content+"more", true)
	return func(m *mount) {
		equal(t, "the listing", m.sh("ls -A"), "")
		m.write("next", "")
		equal(t, "the inode number is used again", m.stat("next").Ino == deleted, false)
		must(t, os.Remove(m.path("next")))
	}
}

func seekdir(t *testing.T, m *mount) func(*mount) {
	m.sh("seq 300 | xargs touch")
	return func(m *mount) {
		dir := m.open(".", os.O_RDONLY)
		defer dir.Close()
		names, offsets := listFrom(t, dir, 0)
		equal(t, "entries", len(names), 302)
		// Positions stay good when an earlier name goes.
		must(t, os.Remove(m.path(names[5])))
		for _, at := range []int{200, 10, 301, 150} {
			if rest, _ := listFrom(t, dir, offsets[at]); !slices.Equal(rest, names[at+1:]) {
				t.Fatalf("after entry %d came %q, want %q", at, rest, names[at+1:])
			}
		}
		m.write(names[5], "")
	}
}

// listFrom returns the names after a position, each with what telldir would give after it.
func listFrom(t *testing.T, dir *os.File, position int64) (names []string, offsets []int64) {
	t.Helper()
	_, err := unix.Seek(int(dir.Fd()), position, io.SeekStart)
	must(t, err)
	for buf := make([]byte, 1000); ; {
		n, err := unix.Getdents(int(dir.Fd()), buf)
		must(t, err)
		if n == 0 {
			return names, offsets
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			names = append(names, unix.ByteSliceToString(rest[19:]))
			offsets = append(offsets, int64(binary.NativeEndian.Uint64(rest[8:])))
		}
	}
}
