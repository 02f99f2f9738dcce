package journal

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// A file is a header and then records. Each is framed by its length and its
// CRC-32C, in four little-endian bytes each. Numbers inside are varints, and
// strings have their length before them. A record's content comes last.
const frameSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header says that a file's changes lead from base to commit id.
type header struct {
	base store.Moment
	id   store.Token
	// previous counts the records of the batch before, which tells whether that file is whole.
	previous uint64
}

func (h header) append(b []byte) []byte {
	e := encoder(append(b, make([]byte, frameSize)...))
	e.ints(h.base.Seq, int64(h.previous))
	e = append(append(e, h.base.Commit[:]...), h.id[:]...)
	seal(e[len(b):], store.Token{}, nil)
	return e
}

func checksum(salt store.Token, fields, data []byte) uint32 {
	sum := crc32.Update(binary.LittleEndian.Uint32(salt[:]), castagnoli, fields)
	return crc32.Update(sum, castagnoli, data)
}

// seal fills in the frame of a record that data will follow.
func seal(record []byte, salt store.Token, data []byte) {
	binary.LittleEndian.PutUint32(record, uint32(len(record)-frameSize+len(data)))
	binary.LittleEndian.PutUint32(record[4:], checksum(salt, record[frameSize:], data))
}

// unseal returns the first record of b and what follows it, or nil if that is not whole.
func unseal(b []byte, salt store.Token) (record, rest []byte) {
	if len(b) < frameSize {
		return nil, nil
	}
	size := int64(binary.LittleEndian.Uint32(b))
	if size == 0 || size > int64(len(b)-frameSize) {
		return nil, nil
	}
	record, rest = b[frameSize:frameSize+size], b[frameSize+size:]
	if binary.LittleEndian.Uint32(b[4:]) != checksum(salt, record, nil) {
		return nil, nil
	}
	return record, rest
}

type encoder []byte

func (e *encoder) ints(values ...int64) {
	for _, v := range values {
		*e = binary.AppendVarint(*e, v)
	}
}

func (e *encoder) text(s string) {
	e.ints(int64(len(s)))
	*e = append(*e, s...)
}

// appendRecord appends all of c's record but the content, which must follow it.
func appendRecord(b []byte, salt store.Token, c *tree.Change) []byte {
	e := encoder(append(b, make([]byte, frameSize)...))
	e.ints(int64(len(c.Inodes)))
	for k := range c.Inodes {
		i := &c.Inodes[k]
		e.ints(int64(i.Ino), int64(i.Mode), int64(i.UID), int64(i.GID), int64(i.Nlink), int64(i.Rdev), i.Size, i.Allocated, i.Version,
			i.Atime.Sec, int64(i.Atime.Nsec), i.Mtime.Sec, int64(i.Mtime.Nsec), i.Ctime.Sec, int64(i.Ctime.Nsec))
		e.text(i.Target)
		e.text(string(i.Xattrs))
	}
	e.ints(int64(len(c.Entries)))
	for _, entry := range c.Entries {
		e.ints(int64(entry.Parent))
		e.text(entry.Name)
		e.ints(int64(entry.Ino))
	}
	e.ints(int64(c.Drop), c.Splice.Off, c.Splice.Len, int64(len(c.Splice.Stored)))
	for _, x := range c.Splice.Stored {
		e.ints(x.Off, int64(x.Len), int64(x.Skip))
		e = append(e, x.Blob[:]...)
	}
	if s := c.Settings; s != nil {
		e.ints(1, s.Limits.MaxBytes, s.Limits.MaxFileBytes, s.Limits.MaxFiles, int64(s.History))
	} else {
		e.ints(0)
	}
	seal(e[len(b):], salt, c.Splice.Data)
	return e
}

// decoder reads a record. Once it has run short it is bad, and yields zeros.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) int() int64 {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) uint32() uint32 { return uint32(d.int()) }

// count reads how many things follow, each of at least a byte.
func (d *decoder) count() int {
	n := d.int()
	if n < 0 || n > int64(len(d.rest)) {
		d.bad = true
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	n := d.count()
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) token() (t store.Token) {
	n := copy(t[:], d.rest)
	d.rest, d.bad = d.rest[n:], d.bad || n < len(t)
	return t
}

func (d *decoder) time() store.Time { return store.Time{Sec: d.int(), Nsec: d.uint32()} }

func decodeHeader(record []byte) (h header, ok bool) {
	d := decoder{rest: record}
	h.base.Seq, h.previous = d.int(), uint64(d.int())
	h.base.Commit, h.id = d.token(), d.token()
	return h, !d.bad
}

func decodeRecord(record []byte) (c tree.Change, ok bool) {
	d := decoder{rest: record}
	for n := d.count(); n > 0 && !d.bad; n-- {
		c.Inodes = append(c.Inodes, store.Inode{
			Ino: store.Ino(d.int()), Mode: d.uint32(), UID: d.uint32(), GID: d.uint32(), Nlink: d.uint32(), Rdev: d.uint32(),
			Size: d.int(), Allocated: d.int(), Version: d.int(), Atime: d.time(), Mtime: d.time(), Ctime: d.time(),
			Target: d.text(), Xattrs: store.Xattrs(d.text()),
		})
	}
	for n := d.count(); n > 0 && !d.bad; n-- {
		c.Entries = append(c.Entries, store.Entry{Parent: store.Ino(d.int()), Name: d.text(), Ino: store.Ino(d.int())})
	}
	c.Drop, c.Splice.Off, c.Splice.Len = store.Ino(d.int()), d.int(), d.int()
	for n := d.count(); n > 0 && !d.bad; n-- {
		c.Splice.Stored = append(c.Splice.Stored, store.Extent{Off: d.int(), Len: int32(d.int()), Skip: int32(d.int()), Blob: d.token()})
	}
	if d.int() != 0 {
		c.Settings = &tree.Settings{
			Limits:  quota.Limits{MaxBytes: d.int(), MaxFileBytes: d.int(), MaxFiles: d.int()},
			History: time.Duration(d.int()),
		}
	}
	if len(d.rest) > 0 {
		c.Splice.Data = d.rest
	}
	return c, !d.bad
}
