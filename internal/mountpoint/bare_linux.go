package mountpoint

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// Extended attributes of the bare directory, which outlast any daemon.
const (
	// lostMark tells whoever comes after a mount has gone that it lost its namespace.
	lostMark = "user.fsmount.lost"
	// modeMark holds, in octal, the mode from before the seal.
	modeMark = "user.fsmount.mode"
)

const writeBits = 0o222

// Bare is the directory underneath a mount.
type Bare struct{ fd int }

// OpenBare opens dir, which has nothing mounted on it.
func OpenBare(dir string) (Bare, error) {
	fd, err := openDir(dir)
	if err != nil {
		return Bare{}, fmt.Errorf("open %s: %w", dir, err)
	}
	return Bare{fd}, nil
}

// Seal takes away the right to write, so that a program which comes when the
// mount is not there gets an error. It reports whether there was any to take.
//
// The immutable flag would stop root too, but it would also stop the removal of
// the directory, and with that of a pod.
func (b Bare) Seal() (changed bool, err error) {
	mode, err := b.mode()
	if err != nil || mode&writeBits == 0 {
		return false, err
	}
	if err := unix.Fchmod(b.fd, mode&^writeBits); err != nil {
		if errors.Is(err, unix.EROFS) {
			return false, nil
		}
		return false, err
	}
	b.setMark(modeMark, strconv.FormatUint(uint64(mode), 8))
	return true, nil
}

// IsSealed reports whether the directory's mode lets nobody write.
func (b Bare) IsSealed() bool {
	mode, err := b.mode()
	return err == nil && mode&writeBits == 0
}

// Unseal undoes the Seal of any process, and reports whether there was one.
func (b Bare) Unseal() bool {
	mode, err := b.mode()
	if err != nil || mode&writeBits != 0 {
		return false
	}
	text := make([]byte, 8)
	n, err := unix.Fgetxattr(b.fd, modeMark, text)
	if err != nil {
		// Where no mark can be kept, the owner at least gets an empty directory back.
		name, unreadable := firstName(procPath(b.fd))
		return errors.Is(err, unix.ENOTSUP) && name == "" && unreadable == nil && unix.Fchmod(b.fd, mode|unix.S_IWUSR) == nil
	}
	former, err := strconv.ParseUint(string(text[:n]), 8, 12)
	if err != nil || unix.Fchmod(b.fd, mode|uint32(former)&writeBits) != nil {
		return false
	}
	_ = unix.Fremovexattr(b.fd, modeMark) // it means nothing on a writable directory
	return true
}

// MarkLost makes Flush and Ask report ErrLost after the mount has gone. Where
// the directory takes no extended attributes, they report ErrNotMounted instead.
func (b Bare) MarkLost() { b.setMark(lostMark, "1") }

// ForgetLoss undoes MarkLost.
func (b Bare) ForgetLoss() {
	if _, err := unix.Fgetxattr(b.fd, lostMark, nil); err == nil {
		b.mark(func() error { return unix.Fremovexattr(b.fd, lostMark) })
	}
}

// Close lets go of the directory.
func (b Bare) Close() { _ = unix.Close(b.fd) }

func markedLost(dir string) bool {
	_, err := unix.Getxattr(dir, lostMark, nil)
	return err == nil
}

func (b Bare) setMark(name, value string) {
	b.mark(func() error { return unix.Fsetxattr(b.fd, name, []byte(value), 0) })
}

// mark changes an attribute if it can. Only root may do so through the seal.
func (b Bare) mark(change func() error) {
	if errors.Is(change(), unix.EACCES) {
		defer b.letOwnerWrite()()
		_ = change()
	}
}

// letOwnerWrite lifts the seal for the directory's owner alone, until reseal is called.
func (b Bare) letOwnerWrite() (reseal func()) {
	mode, err := b.mode()
	if err != nil || mode&writeBits != 0 || unix.Fchmod(b.fd, mode|unix.S_IWUSR) != nil {
		return func() {}
	}
	return func() { _ = unix.Fchmod(b.fd, mode) }
}

func (b Bare) mode() (uint32, error) {
	var st unix.Stat_t
	err := unix.Fstat(b.fd, &st)
	return st.Mode &^ unix.S_IFMT, err
}
