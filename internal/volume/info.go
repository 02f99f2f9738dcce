package volume

import (
	"io/fs"
	"time"
)

// Info describes a file, folder or link.
type Info struct {
	// Path is the path asked for or, in a Walk, that and the names below it.
	Path string
	Mode fs.FileMode
	// Size is 0 for a folder, and the length of its target for a link.
	Size    int64
	ModTime time.Time
	// Version changes with the content, and never repeats for a path. It is 0 where a volume has no versions.
	Version int64
	// Target is a symbolic link's.
	Target string
	// Inode is the same for all the Links names of one file.
	Inode  uint64
	Links  int
	Xattrs map[string]string
}

// Kind is "file", "dir", "symlink" or "other".
func (i Info) Kind() string {
	switch i.Mode.Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "dir"
	case fs.ModeSymlink:
		return "symlink"
	}
	return "other"
}

// Attrs are attributes to set. Those left zero stay as they are.
type Attrs struct {
	// Mode is the permissions, with the setuid, setgid and sticky bits.
	Mode                *fs.FileMode
	ModTime, AccessTime time.Time
	// Xattrs are added to those that the file has.
	Xattrs map[string]string
}
