package store

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math"
	"time"

	"github.com/fsmount/fsmount/quota"
)

// Token is an identifier made by a client. The zero Token means none.
type Token [16]byte

// NewToken returns a random Token.
func NewToken() (t Token) {
	_, _ = rand.Read(t[:]) // documented never to fail
	return t
}

// IsZero reports whether t means none.
func (t Token) IsZero() bool { return t == Token{} }

// Stem returns the half of t that its successors keep.
func (t Token) Stem() (stem Token) {
	copy(stem[:len(t)/2], t[:])
	return stem
}

// Successor returns a new Token of the same Stem, for a holder's next spell with the lease.
func (t Token) Successor() Token {
	_, _ = rand.Read(t[len(t)/2:])
	return t
}

func (t Token) String() string { return hex.EncodeToString(t[:]) }

// Ino is an inode number. A namespace never reuses one.
type Ino int64

// Root is the inode number of every namespace's root.
const Root Ino = 1

// Alive is the died column of a row that still holds.
const Alive = math.MaxInt64

// WorkspaceOwner is the stored user or group id that stands for whoever the
// workspace is mounted for.
const WorkspaceOwner = math.MaxUint32

// The file types of Inode.Mode, as Linux numbers them.
const (
	TypeMask    = 0o170000
	TypeDir     = 0o040000
	TypeRegular = 0o100000
	TypeSymlink = 0o120000
)

// Time is a file time, of any year.
type Time struct {
	Sec  int64
	Nsec uint32
}

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time{t.Unix(), uint32(t.Nanosecond())} }

// Std converts t.
func (t Time) Std() time.Time { return time.Unix(t.Sec, int64(t.Nsec)) }

// Inode is one file, directory or link. One with Nlink 0 is an orphan: deleted
// but still open.
type Inode struct {
	Ino                 Ino
	Mode, UID, GID      uint32
	Nlink, Rdev         uint32
	Size                int64
	Allocated           int64 // the bytes that extents cover: Size less the holes
	Version             int64 // changes with the content
	Atime, Mtime, Ctime Time
	Target              string // of a symbolic link; any bytes
	Xattrs              Xattrs
}

// IsDir reports whether i is a directory.
func (i *Inode) IsDir() bool { return i.Mode&TypeMask == TypeDir }

// IsRegular reports whether i is a regular file.
func (i *Inode) IsRegular() bool { return i.Mode&TypeMask == TypeRegular }

// IsSymlink reports whether i is a symbolic link.
func (i *Inode) IsSymlink() bool { return i.Mode&TypeMask == TypeSymlink }

// Usage is what i counts against the quota. A namespace's usage is the sum over its inodes.
func (i *Inode) Usage() quota.Usage {
	u := quota.Usage{Bytes: i.Xattrs.Size()}
	switch {
	case !i.IsDir():
		u.Bytes += i.Size
		u.Files = int64(i.Nlink)
	case i.Nlink > 0 && i.Ino != Root:
		u.Dirs = 1
	}
	return u
}

// Entry is a name in a directory. Names are any bytes.
type Entry struct {
	Parent Ino
	Name   string
	Ino    Ino
}

// Extent says that Len bytes of a file, from Off, are those of Blob from Skip.
// A file's extents do not overlap, and what they leave out is a hole.
type Extent struct {
	Ino       Ino
	Off       int64
	Len, Skip int32
	Blob      Token
}

// BlockSize is the length of each block of a blob but its last. It is the most
// that keeps a Postgres row out of TOAST, which takes bulk data more slowly.
const BlockSize = 8000

// MaxBlob is the greatest length of a blob.
const MaxBlob = 1 << 20

// BlockKey names a block within a family.
type BlockKey struct {
	Blob  Token
	Index int32
}

// Block is a piece of a blob, which is immutable content shared within a family.
type Block struct {
	BlockKey
	Sum  uint32
	Data []byte
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the right value of b.Sum. It covers the key as well, so a
// block in the wrong place counts as damaged.
func (b *Block) Checksum() uint32 {
	place := binary.BigEndian.Uint32(b.Blob[:]) ^ binary.BigEndian.Uint32(b.Blob[12:]) ^ uint32(b.Index)<<24
	return crc32.Update(place, castagnoli, b.Data)
}

// BlockRange is the blocks First to Last, inclusive, of one blob.
type BlockRange struct {
	Blob        Token
	First, Last int32
}

// Blocks returns the blocks that hold e's bytes.
func (e Extent) Blocks() BlockRange {
	return BlockRange{e.Blob, e.Skip / BlockSize, (e.Skip + e.Len - 1) / BlockSize}
}
