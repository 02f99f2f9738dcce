package sqlite

import "github.com/fsmount/fsmount/store"

const (
	// alive is store.Alive. Only a literal lets SQLite use the partial indexes.
	alive = `9223372036854775807`
	// dead is not a range, which SQLite might take as a scan's bound instead of a tighter one.
	dead = `died <> ` + alive

	inodeColumns = `ino, mode, uid, gid, nlink, rdev, size, allocated, version,
		atime, atime_ns, mtime, mtime_ns, ctime, ctime_ns, target, xattrs`
	entryColumns  = `parent, name, ino`
	extentColumns = `ino, off, len, skip, blob`

	selectInodes  = `SELECT ` + inodeColumns + ` FROM inodes `
	selectEntries = `SELECT ` + entryColumns + ` FROM entries `
	selectExtents = `SELECT ` + extentColumns + ` FROM extents `

	// holding picks the rows of namespace ?1 that hold at commit ?2.
	holding = `WHERE ns = ?1 AND born <= ?2 AND died > ?2 `
)

func (r row) inode() store.Inode {
	fileTime := func(column int) store.Time { return store.Time{Sec: r.int(column), Nsec: uint32(r.int(column + 1))} }
	return store.Inode{
		Ino: r.ino(0), Mode: uint32(r.int(1)), UID: uint32(r.int(2)), GID: uint32(r.int(3)),
		Nlink: uint32(r.int(4)), Rdev: uint32(r.int(5)), Size: r.int(6), Allocated: r.int(7), Version: r.int(8),
		Atime: fileTime(9), Mtime: fileTime(11), Ctime: fileTime(13),
		Target: r.text(15), Xattrs: store.Xattrs(r.text(16)),
	}
}

func (r row) entry() store.Entry {
	return store.Entry{Parent: r.ino(0), Name: r.text(1), Ino: r.ino(2)}
}

func (r row) extent() store.Extent {
	return store.Extent{Ino: r.ino(0), Off: r.int(1), Len: int32(r.int(2)), Skip: int32(r.int(3)), Blob: r.token(4)}
}

// The rows that these methods add are born in the head's commit.

func (n *namespace) addInode(i store.Inode) {
	n.exec(`INSERT INTO inodes (ns, born, died, `+inodeColumns+`)
		VALUES (?, ?, `+alive+`, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		n.key, n.head.Seq, i.Ino, i.Mode, i.UID, i.GID, i.Nlink, i.Rdev, i.Size, i.Allocated, i.Version,
		i.Atime.Sec, i.Atime.Nsec, i.Mtime.Sec, i.Mtime.Nsec, i.Ctime.Sec, i.Ctime.Nsec, raw(i.Target), raw(i.Xattrs))
}

func (n *namespace) addEntry(e store.Entry) {
	n.exec(`INSERT INTO entries (ns, born, died, `+entryColumns+`) VALUES (?, ?, `+alive+`, ?, ?, ?)`,
		n.key, n.head.Seq, e.Parent, raw(e.Name), e.Ino)
}

func (n *namespace) addExtent(e store.Extent) {
	n.exec(`INSERT INTO extents (ns, born, died, family, `+extentColumns+`) VALUES (?, ?, `+alive+`, ?, ?, ?, ?, ?, ?)`,
		n.key, n.head.Seq, n.head.ID.Family, e.Ino, e.Off, e.Len, e.Skip, e.Blob)
}

func (n *namespace) addBlocks(blocks []store.Block) {
	for _, b := range blocks {
		n.exec(`INSERT INTO blocks VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`, n.head.ID.Family, b.Blob, b.Index, b.Sum, b.Data)
	}
}
