// Package content cuts new bytes into blobs and blocks, and reads stored ones
// back through a bounded cache. Stored content never changes, so nothing here is
// ever invalidated.
package content

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/fsmount/fsmount/store"
)

// DefaultCacheSize is the size of a cache when none is given.
const DefaultCacheSize = 64 << 20

// entryOverhead is about what a cached block costs beyond its bytes.
const entryOverhead = 160

// Cache holds the most recently used blocks of any number of namespaces.
type Cache struct {
	limit int64

	mu      sync.Mutex // guards the rest
	used    int64
	blocks  *simplelru.LRU[store.BlockKey, []byte]
	loading map[store.BlockKey]*fetch

	hits, misses int64
}

// NewCache returns a cache of about size bytes.
func NewCache(size int64) *Cache {
	c := &Cache{limit: size, loading: map[store.BlockKey]*fetch{}}
	c.blocks, _ = simplelru.NewLRU(math.MaxInt, func(_ store.BlockKey, data []byte) { // fails only for a size below 1
		c.used -= int64(len(data)) + entryOverhead
	})
	return c
}

// Size returns the bytes in use and the limit.
func (c *Cache) Size() (used, limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used, c.limit
}

// Lookups counts the blocks that readers found in the cache, and those that they waited for.
func (c *Cache) Lookups() (hits, misses int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hits, c.misses
}

// Add keeps the blocks that are intact, and takes over their data.
func (c *Cache) Add(blocks []store.Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range blocks {
		if b := &blocks[i]; b.Sum == b.Checksum() {
			c.keep(b.BlockKey, b.Data)
		}
	}
}

func (c *Cache) keep(key store.BlockKey, data []byte) {
	if c.blocks.Contains(key) {
		return
	}
	c.blocks.Add(key, data)
	c.used += int64(len(data)) + entryOverhead
	c.trim(c.limit)
}

// Trim drops all but the most recently used size bytes.
func (c *Cache) Trim(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim(max(0, size))
}

func (c *Cache) trim(size int64) {
	for c.used > size {
		c.blocks.RemoveOldest()
	}
}

// Has reports whether the start of x is cached or on its way.
func (c *Cache) Has(x store.Extent) bool {
	key := store.BlockKey{Blob: x.Blob, Index: x.Blocks().First}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocks.Contains(key) || c.loading[key] != nil
}

// Passed drops the blocks that a reader has left behind by reading the pieces,
// so that one pass over a large file does not take over the cache.
func (c *Cache) Passed(pieces []Piece) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range pieces {
		// A block that the piece only partly covers is still wanted by its neighbour.
		first, end := (p.Skip+store.BlockSize-1)/store.BlockSize, (p.Skip+int32(len(p.Into)))/store.BlockSize
		for index := first; index < end; index++ {
			c.blocks.Remove(store.BlockKey{Blob: p.Blob, Index: index})
		}
	}
}
