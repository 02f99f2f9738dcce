package integration

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// operation is done on each side. Its result and its bare errno must agree.
type operation struct {
	name string
	do   func(*side) (string, error)
}

// action is an operation with no result.
func action(do func(*side) error, name ...any) operation {
	return query(func(s *side) (string, error) { return "", do(s) }, name...)
}

func query(do func(*side) (string, error), name ...any) operation {
	return operation{fmt.Sprintf("%#v", name)[len("[]interface {}"):], do}
}

// dice draws operations, looking at the local side so that most of them apply.
type dice struct {
	*rand.Rand
	root string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (d dice) name() string {
	if d.IntN(100) == 0 {
		return strings.Repeat("n", 255+d.IntN(2))
	}
	return pick(d.Rand, "a", "b", "c", "A", "d e", "\xff\n")
}

// oldPath mostly exists.
func (d dice) oldPath() string {
	name := "."
	for name == "." || d.IntN(3) > 0 {
		entries, _ := os.ReadDir(filepath.Join(d.root, name))
		if len(entries) == 0 || d.IntN(20) == 0 {
			if name == "." || d.IntN(8) == 0 {
				name = path.Join(name, d.name())
			}
			break
		}
		name = path.Join(name, pick(d.Rand, entries...).Name())
	}
	return name
}

// mostly draws paths until one suits, or it has tried a few.
func (d dice) mostly(draw func() string, suits func(os.FileInfo, error) bool) (name string) {
	for range 1 + d.IntN(12) {
		if name = draw(); suits(os.Stat(filepath.Join(d.root, name))) {
			break
		}
	}
	return name
}

func (d dice) oldFile() string {
	return d.mostly(d.oldPath, func(info os.FileInfo, err error) bool { return err == nil && info.Mode().IsRegular() })
}

func (d dice) newPath() string {
	return d.mostly(func() string {
		old := d.oldPath()
		return path.Join(pick(d.Rand, old, path.Dir(old)), d.name())
	}, func(_ os.FileInfo, err error) bool { return errors.Is(err, unix.ENOENT) })
}

// size favours the edges of pages, stored blocks and requests.
func (d dice) size() int64 {
	if d.IntN(60) == 0 {
		return 1<<20 - 2 + d.Int64N(5000)
	}
	return pick[int64](d.Rand, 0, 0, 0, 4094, 7998, 16_000, 131_070) + d.Int64N(pick[int64](d.Rand, 4, 100, 10_000))
}

func (d dice) time() unix.Timespec {
	return unix.Timespec{Sec: d.Int64N(2*latestSetTime) - latestSetTime, Nsec: d.Int64N(1e9)}
}

func (d dice) operation() operation {
	return pick(d.Rand, d.onNames, d.onNames, d.onAttributes, d.onContent, d.onContent)()
}

func (d dice) onNames() operation {
	old, fresh := d.oldPath(), d.newPath()
	switch d.IntN(14) {
	case 0, 1:
		return action(func(s *side) error { return unix.Mkdir(s.path(fresh), 0o750) }, "mkdir", fresh)
	case 2:
		return action(func(s *side) error { return unix.Rmdir(s.path(old)) }, "rmdir", old)
	case 3, 4, 5:
		old = pick(d.Rand, old, d.oldFile())
		return action(func(s *side) error { return unix.Unlink(s.path(old)) }, "unlink", old)
	case 6:
		old = d.oldFile()
		return action(func(s *side) error { return unix.Link(s.path(old), s.path(fresh)) }, "link", old, fresh)
	case 7:
		return action(func(s *side) error { return unix.Symlink(old, s.path(fresh)) }, "symlink", old, fresh)
	case 8:
		kind := pick[uint32](d.Rand, unix.S_IFREG, unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK)
		return action(func(s *side) error { return unix.Mknod(s.path(fresh), kind|0o640, 0) }, "mknod", fresh, kind)
	case 9:
		return query(func(s *side) (string, error) {
			entries, err := os.ReadDir(s.path(old))
			return fmt.Sprint(entries), errors.Unwrap(err)
		}, "list", old)
	}
	flags, to := pick[uint](d.Rand, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE), pick(d.Rand, fresh, d.oldPath())
	return action(func(s *side) error {
		return unix.Renameat2(unix.AT_FDCWD, s.path(old), unix.AT_FDCWD, s.path(to), flags)
	}, "rename", old, to, flags)
}

func (d dice) onAttributes() operation {
	name, xattr := d.oldPath(), pick(d.Rand, "user.a", "user.b", "user.\xfe")
	switch d.IntN(9) {
	case 0:
		mode := d.Uint32N(0o10000)
		return action(func(s *side) error { return unix.Chmod(s.path(name), mode) }, "chmod", name, mode)
	case 1:
		uid, gid := pick(d.Rand, -1, 0, 1000), pick(d.Rand, -1, 0, 2000)
		// Kernels differ on a setgid file that its group cannot run, so those are left alone.
		if f, _ := readFile(filepath.Join(d.root, name)); f.Mode&(unix.S_ISGID|unix.S_IXGRP) != unix.S_ISGID {
			return action(func(s *side) error { return unix.Lchown(s.path(name), uid, gid) }, "chown", name, uid, gid)
		}
	case 2, 3:
		times := []unix.Timespec{d.time(), pick(d.Rand, d.time(), d.time(), unix.Timespec{Nsec: unix.UTIME_OMIT})}
		return query(func(s *side) (string, error) {
			var st unix.Stat_t
			err := unix.UtimesNanoAt(unix.AT_FDCWD, s.path(name), times, unix.AT_SYMLINK_NOFOLLOW)
			_ = unix.Lstat(s.path(name), &st)
			return fmt.Sprint(st.Atim), err
		}, "utimes", name, times)
	case 4, 5:
		value, flags := noise(d.Uint64(), d.IntN(40)), pick(d.Rand, 0, 0, unix.XATTR_CREATE, unix.XATTR_REPLACE)
		return action(func(s *side) error {
			return unix.Lsetxattr(s.path(name), xattr, []byte(value), flags)
		}, "setxattr", name, xattr, len(value), flags)
	case 6:
		return action(func(s *side) error { return unix.Lremovexattr(s.path(name), xattr) }, "removexattr", name, xattr)
	case 7:
		room := pick(d.Rand, 0, 10, 100)
		return query(func(s *side) (string, error) {
			buf := make([]byte, room)
			n, err := unix.Lgetxattr(s.path(name), xattr, buf)
			return fmt.Sprintf("%d %x", n, buf), err
		}, "getxattr", name, xattr, room)
	}
	return query(func(s *side) (string, error) {
		f, err := readFile(s.path(name))
		return f.modelled(), err
	}, "inspect", name)
}

func (d dice) onContent() operation {
	slot, offset, length := d.IntN(len(side{}.fds)), d.size(), d.size()+1
	switch d.IntN(16) {
	case 0, 1, 2, 3:
		name := pick(d.Rand, d.oldFile(), d.oldFile(), d.newPath())
		flags := unix.O_RDWR | pick(d.Rand, 0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL) |
			pick(d.Rand, 0, 0, 0, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW)
		return action(func(s *side) error {
			fd, err := unix.Open(s.path(name), flags|unix.O_CLOEXEC, 0o664)
			if err == nil {
				_ = s.close(slot)
				s.fds[slot] = fd
			}
			return err
		}, "open", slot, name, flags)
	case 4, 5, 6, 7:
		data := []byte(noise(d.Uint64(), int(length)))
		return query(func(s *side) (string, error) {
			n, err := unix.Pwrite(s.fds[slot], data, offset)
			return fmt.Sprint(n), err
		}, "pwrite", slot, offset, length)
	case 8, 9:
		return query(func(s *side) (string, error) {
			buf := make([]byte, length)
			n, err := unix.Pread(s.fds[slot], buf, offset)
			return fmt.Sprintf("%d %x", n, sha256.Sum256(buf[:max(n, 0)])), err
		}, "pread", slot, offset, length)
	case 10:
		return action(func(s *side) error { return unix.Ftruncate(s.fds[slot], offset) }, "ftruncate", slot, offset)
	case 11:
		// File systems differ on the time of a file that is truncated to its own size.
		name := d.oldFile()
		if info, err := os.Stat(filepath.Join(d.root, name)); err == nil && info.Size() == offset {
			offset++
		}
		return action(func(s *side) error { return unix.Truncate(s.path(name), offset) }, "truncate", name, offset)
	case 12, 13:
		const keep = unix.FALLOC_FL_KEEP_SIZE
		mode := pick[uint32](d.Rand, 0, keep, unix.FALLOC_FL_PUNCH_HOLE|keep, unix.FALLOC_FL_ZERO_RANGE, unix.FALLOC_FL_ZERO_RANGE|keep)
		return action(func(s *side) error {
			if err := unix.Fallocate(s.fds[slot], mode, offset, length); err != nil {
				return err
			}
			// They also differ on which modes change the time.
			return unix.Futimes(s.fds[slot], []unix.Timeval{{Sec: offset}, {Sec: length}})
		}, "fallocate", slot, mode, offset, length)
	case 14:
		return pick(d.Rand,
			action(func(s *side) error { return s.close(slot) }, "close", slot),
			action(func(s *side) error { return unix.Fsync(s.fds[slot]) }, "fsync", slot))
	}
	return query(func(s *side) (string, error) {
		var f file
		err := unix.Fstat(s.fds[slot], &f.Stat_t)
		return f.modelled(), err
	}, "fstat", slot)
}
