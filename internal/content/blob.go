package content

import (
	"encoding/binary"
	"slices"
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
