package content

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fsmount/fsmount/store"
)

// A process numbers its blobs upward from a random start, which keeps them
// unique and puts each at the end of its run in the database's index.
var (
	blobStart = store.NewToken()
	blobCount atomic.Uint64
)

// NewBlob returns a name that no other blob has.
func NewBlob() store.Token {
	blob := blobStart
	binary.BigEndian.PutUint64(blob[8:], binary.BigEndian.Uint64(blob[8:])+blobCount.Add(1))
	return blob
}

// AppendBlocks cuts a blob's data into blocks, which share it.
func AppendBlocks(blocks []store.Block, blob store.Token, data []byte) []store.Block {
	index := int32(0)
	for part := range slices.Chunk(data, store.BlockSize) {
		b := store.Block{BlockKey: store.BlockKey{Blob: blob, Index: index}, Data: part}
		b.Sum = b.Checksum()
		blocks = append(blocks, b)
		index++
	}
	return blocks
}

// wholeBlobs has buffers of the greatest size. Memory that is new to the process
// costs more than the copying into it.
var wholeBlobs = sync.Pool{New: func() any { return new([store.MaxBlob]byte) }}

// Append adds data to a blob that is being made, and may not pass store.MaxBlob.
func Append(blob, data []byte) []byte {
	switch size := len(blob) + len(data); {
	case size <= cap(blob):
	case size > store.MaxBlob/2:
		blob = append(wholeBlobs.Get().(*[store.MaxBlob]byte)[:0], blob...)
	default:
		blob = slices.Grow(blob, max(len(data), len(blob)))
	}
	return append(blob, data...)
}

// Recycle takes back a blob that Append made, once nothing uses it.
func Recycle(blob []byte) {
	if cap(blob) == store.MaxBlob {
		wholeBlobs.Put((*[store.MaxBlob]byte)(blob[:store.MaxBlob]))
	}
}
