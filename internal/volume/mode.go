package volume

import (
	"io/fs"

	"github.com/fsmount/fsmount/store"
)

// fileTypes is indexed by the type bits of a stored mode.
var fileTypes = [16]fs.FileMode{
	0o01: fs.ModeNamedPipe, 0o02: fs.ModeDevice | fs.ModeCharDevice, 0o04: fs.ModeDir,
	0o06: fs.ModeDevice, 0o12: fs.ModeSymlink, 0o14: fs.ModeSocket,
}

var specialBits = [...]struct {
	stored uint32
	mode   fs.FileMode
}{{0o4000, fs.ModeSetuid}, {0o2000, fs.ModeSetgid}, {0o1000, fs.ModeSticky}}

// FileMode converts a mode as Linux and the store number it.
func FileMode(stored uint32) fs.FileMode {
	mode := fs.FileMode(stored).Perm() | fileTypes[stored&store.TypeMask>>12]
	for _, bit := range specialBits {
		if stored&bit.stored != 0 {
			mode |= bit.mode
		}
	}
	return mode
}

// Permissions returns a mode as chmod(2) takes it.
func Permissions(mode fs.FileMode) uint32 {
	stored := uint32(mode.Perm())
	for _, bit := range specialBits {
		if mode&bit.mode != 0 {
			stored |= bit.stored
		}
	}
	return stored
}

// Permissions returns the file's mode as chmod(2) takes it.
func (i Info) Permissions() uint32 { return Permissions(i.Mode) }
