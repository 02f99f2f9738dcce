package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func (m *mount) uses(bytes, files int64) {
	m.t.Helper()
	equal(m.t, "usage", m.host.usage(m.ns), usage{bytes, files})
}

func (m *mount) statfs() (st unix.Statfs_t) {
	m.t.Helper()
	must(m.t, unix.Statfs(m.dir, &st))
	return st
}

// overQuota requires a call to fail with an errno and to change nothing.
func (m *mount) overQuota(what string, errno unix.Errno, try func() error) {
	m.t.Helper()
	before := m.tree()
	refused(m.t, what, try(), errno)
	sameTree(m.t, m.tree(), before, file.exact)
}

func TestByteQuotaUnderRacingWriters(t *testing.T) {
	const limit = 1_000_003
	onBoth(t, func(t *testing.T, db *database) {
		m := db.host().mount("ns", "--max-bytes", fmt.Sprint(limit))
		var accepted atomic.Int64
		together(t, 16, func(i int) error {
			f, err := os.Create(m.path(fmt.Sprint(i)))
			if err != nil {
				return err
			}
			defer f.Close()
			for size := 5000 + i; size > 0; {
				n, err := f.Write(make([]byte, size))
				if accepted.Add(int64(n)) > limit {
					return errors.New("the limit was passed")
				}
				if errors.Is(err, unix.EDQUOT) {
					size /= 2
				} else if err != nil {
					return err
				}
			}
			return nil
		})
		equal(t, "bytes accepted", accepted.Load(), limit)
		m = m.remountUnchanged()
		m.uses(limit, 16)
		m.host.shell(m.dir, "echo x >> 0").exits(1, "quota")
		m.uses(limit, 16)
	})
}

func TestFileQuotaUnderRacingWriters(t *testing.T) {
	const limit = 101
	m := newPostgres(t).host().mount("ns", "--max-files", fmt.Sprint(limit))
	race := func(create func(name string) error) int64 {
		var made atomic.Int64
		together(t, 16, func(i int) error {
			for n := 0; made.Load() <= limit; n++ {
				if err := create(fmt.Sprint(i, "-", n)); errors.Is(err, unix.EDQUOT) {
					break
				} else if err != nil {
					return err
				}
				made.Add(1)
			}
			return nil
		})
		return made.Load()
	}
	equal(t, "folders made", race(func(name string) error { return os.Mkdir(m.path(name), 0o755) }), limit)
	folders, err := os.ReadDir(m.dir)
	must(t, err)
	equal(t, "files made", race(func(name string) error {
		return m.put(folders[name[0]-'0'].Name()+"/"+name, "")
	}), limit)
	m.remountUnchanged().uses(0, limit)
}

func TestEverythingCountsAgainstMaxBytes(t *testing.T) {
	m := newPostgres(t).host().mount("ns", "--max-bytes", "1000")
	f := m.create("f")
	setxattr := func(name string, size int) error {
		return unix.Setxattr(m.path(name), "user.k", make([]byte, size-len("user.k")), 0)
	}
	shrink := func() error { return f.Truncate(0) }
	for _, way := range []struct {
		name string
		take func(size int) error
		free func() error
	}{
		{"write", func(size int) error { _, err := f.WriteAt(make([]byte, size), 0); return err }, shrink},
		{"hole", func(size int) error { _, err := f.WriteAt([]byte{1}, int64(size-1)); return err }, shrink},
		{"truncate", func(size int) error { return f.Truncate(int64(size)) }, shrink},
		{"fallocate", func(size int) error { return unix.Fallocate(int(f.Fd()), 0, 0, int64(size)) }, shrink},
		{"xattr", func(size int) error { return setxattr("f", size) }, func() error { return unix.Removexattr(m.path("f"), "user.k") }},
		{"folder xattr", func(size int) error { return setxattr(".", size) }, func() error { return unix.Removexattr(m.dir, "user.k") }},
		{"symlink", func(size int) error { return os.Symlink(strings.Repeat("t", size), m.path("l")) }, func() error { return os.Remove(m.path("l")) }},
	} {
		m.overQuota(way.name+" past the limit", unix.EDQUOT, func() error { return way.take(1001) })
		must(t, way.take(1000))
		equal(t, "bytes after "+way.name, m.host.usage("ns").Bytes, 1000)
		must(t, way.free())
	}

	must(t, f.Truncate(1000))
	must(t, os.Link(m.path("f"), m.path("twin")))
	m.uses(1000, 2)
	m.overQuota("a write that starts inside the file", unix.EDQUOT, func() error {
		_, err := f.WriteAt([]byte("refused"), 995)
		return err
	})
	must(t, errors.Join(os.Remove(m.path("f")), os.Remove(m.path("twin"))))
	m.uses(1000, 0)
	refused(t, "a write while a deleted file is open", m.put("next", "x"), unix.EDQUOT)
	must(t, f.Close())
	m.write("next", noise(1, 1000))
	m.remountUnchanged().uses(1000, 1)
}

func TestEveryNameCountsAgainstMaxFiles(t *testing.T) {
	m := newPostgres(t).host().mount("ns", "--max-files", "2")
	m.sh("touch a b; mkdir c d")
	for what, try := range map[string]func() error{
		"create":  func() error { return m.put("new", "") },
		"link":    func() error { return os.Link(m.path("a"), m.path("new")) },
		"symlink": func() error { return os.Symlink("a", m.path("new")) },
		"mkfifo":  func() error { return unix.Mkfifo(m.path("new"), 0o600) },
		"mkdir":   func() error { return os.Mkdir(m.path("new"), 0o700) },
	} {
		m.overQuota(what, unix.EDQUOT, try)
	}
	m.sh("mv a c/a; mv b c/a; ln c/a twin; rmdir d; mkdir e")
	m.uses(0, 2)
}

func TestMaxFileBytes(t *testing.T) {
	m := newPostgres(t).host().mount("ns", "--max-file-bytes", "10000")
	f := m.create("f")
	m.overQuota("truncate", unix.EFBIG, func() error { return f.Truncate(10_001) })
	m.overQuota("a huge truncate", unix.EFBIG, func() error { return f.Truncate(1<<63 - 1) })
	m.overQuota("fallocate", unix.EFBIG, func() error { return unix.Fallocate(int(f.Fd()), 0, 1, 10_000) })
	_, err := f.WriteString(noise(1, 10_000))
	must(t, err)
	m.overQuota("write", unix.EFBIG, func() error { _, err := f.WriteString("x"); return err })
	m.uses(10_000, 1)
}

func TestRoomIsBackAtOnce(t *testing.T) {
	m := newPostgres(t).host().mount("ns", "--max-bytes", "20000", "--max-files", "1")
	for round := range 300 {
		name := fmt.Sprint(round % 2)
		m.write(name, noise(uint64(round), 20_000))
		must(t, os.Remove(m.path(name)))
	}
	m.uses(0, 0)
}

func TestStatfsShowsTheRoom(t *testing.T) {
	m := newSQLite(t).host().mount("ns", "--max-bytes", "8MiB", "--max-files", "50")
	m.sh("truncate -s 1M a b c; rm c")
	equal(t, "df", m.sh("df -B1 --output=size,used,avail,itotal,iavail . | tail -1 | xargs"), "8388608 2097152 6291456 50 48\n")
	equal(t, "the longest name", m.statfs().Namelen, 255)
}

func TestLimitsReachALiveMount(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) {
		m, admin := db.host().mount("ns", "--max-bytes", "100"), db.host()
		refused(t, "a write past the first limit", m.put("a", noise(1, 500)), unix.EDQUOT)
		admin.ok("limits", "ns", "--max-bytes", "1000")
		m.write("a", noise(1, 500))
		m.write("b", noise(2, 500))

		admin.ok("limits", "ns", "--max-bytes", "10", "--max-file-bytes", "10", "--max-files", "1")
		equal(t, "files in statfs", m.statfs().Files, 1)
		equal(t, "free blocks in statfs", m.statfs().Bavail, 0)
		refused(t, "a new file", m.put("c", ""), unix.EDQUOT)
		refused(t, "growth", m.appendSynced("a", "x"), unix.EDQUOT, unix.EFBIG)
		m.sh("printf new | dd of=a conv=notrunc status=none; mv a renamed; truncate -s 400 renamed; rm b")
		m = m.remountUnchanged()
		m.expect("renamed", "new"+noise(1, 500)[3:400])
		equal(t, "limits", admin.limits("ns"), limits{10, 10, 1})
	})
}

func TestOrphansAreSweptAfterACrash(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		m := db.host().mount("ns", "--max-bytes", "1000")
		holder := m.host.shell(m.dir, "exec 3> f; head -c 1000 /dev/zero >&3; rm f; sync .; echo held; exec sleep 600").prints("held")
		m.uses(1000, 0)
		m.kill()
		holder.kill()
		m = db.host().mount("ns", "--takeover")
		m.write("next", noise(1, 1000))
		m.uses(1000, 1)
	})
}
