package content

import (
	"context"
	"errors"

	"github.com/fsmount/fsmount/store"
)

// Errors for a block that cannot be trusted.
var (
	ErrDamaged = errors.New("stored content is damaged")
	ErrMissing = errors.New("stored content is missing")
)

// parallelFetches keeps the database busy while one answer is on the wire, and
// leaves a connection free for commits.
const parallelFetches = 2

// Source is the part of a store that holds blocks.
type Source interface {
	Blocks(ctx context.Context, family int64, ranges []store.BlockRange) ([]store.Block, error)
}

// Reader reads one family's content. Callers that want the same block share a query.
type Reader struct {
	*Cache
	life   context.Context
	source Source
	family int64
	slots  chan struct{}
}

// Reader returns a Reader whose queries go on, whoever stops waiting for them, until life ends.
func (c *Cache) Reader(life context.Context, source Source, family int64) *Reader {
	return &Reader{c, life, source, family, make(chan struct{}, parallelFetches)}
}

// Piece asks for the bytes of Blob from Skip to be put in Into.
type Piece struct {
	Blob store.Token
	Skip int32
	Into []byte
}

// fetch is one query. It keeps its blocks, so that those who waited get them
// however small the cache is.
type fetch struct {
	by     *Reader
	ranges []store.BlockRange
	done   chan struct{}
	blocks map[store.BlockKey][]byte // nil data for a damaged block
	err    error
}

// part is the share of a Piece that lies in one block.
type part struct {
	key   store.BlockKey
	skip  int
	into  []byte
	fetch *fetch
}

func (p *part) fill(data []byte) error {
	if len(data) < p.skip+len(p.into) {
		return ErrDamaged
	}
	copy(p.into, data[p.skip:])
	return nil
}

// Read fills the pieces. If it must ask the database, it asks for along too.
func (r *Reader) Read(ctx context.Context, pieces []Piece, along []store.BlockRange) error {
	waiting, err := r.readCached(pieces, along)
	for i := 0; i < len(waiting) && err == nil; i++ {
		p := &waiting[i]
		if i == 0 || p.fetch != waiting[i-1].fetch {
			select {
			case <-p.fetch.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		data, found := p.fetch.blocks[p.key]
		switch {
		case p.fetch.err != nil && p.fetch.by != r:
			return r.Read(ctx, pieces, nil) // another reader has its own life and patience
		case p.fetch.err != nil:
			err = p.fetch.err
		case !found:
			err = ErrMissing
		default:
			err = p.fill(data)
		}
	}
	return err
}

// readCached fills what the cache holds, and returns the parts that are on their way.
func (r *Reader) readCached(pieces []Piece, along []store.BlockRange) (waiting []part, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var own *fetch
	for _, piece := range pieces {
		for at, rest := int(piece.Skip), piece.Into; len(rest) > 0 && err == nil; {
			p := part{key: store.BlockKey{Blob: piece.Blob, Index: int32(at / store.BlockSize)}, skip: at % store.BlockSize}
			p.into = rest[:min(len(rest), store.BlockSize-p.skip)]
			at, rest = at+len(p.into), rest[len(p.into):]
			if data, ok := r.blocks.Get(p.key); ok {
				r.hits++
				err = p.fill(data)
				continue
			}
			r.misses++
			own = r.want(own, p.key)
			p.fetch = r.loading[p.key]
			waiting = append(waiting, p)
		}
	}
	r.start(own, along)
	return waiting, err
}

// Prefetch asks for the ranges in one query, and does not wait for it.
func (r *Reader) Prefetch(ranges []store.BlockRange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start(nil, ranges)
}

// want adds a block to f, which it makes if need be, unless another fetch has it.
func (r *Reader) want(f *fetch, key store.BlockKey) *fetch {
	if r.loading[key] != nil {
		return f
	}
	if f == nil {
		f = &fetch{by: r, done: make(chan struct{})}
	}
	r.loading[key] = f
	if last := len(f.ranges) - 1; last >= 0 && f.ranges[last].Blob == key.Blob && f.ranges[last].Last == key.Index-1 {
		f.ranges[last].Last++
	} else {
		f.ranges = append(f.ranges, store.BlockRange{Blob: key.Blob, First: key.Index, Last: key.Index})
	}
	return f
}

func (r *Reader) start(f *fetch, along []store.BlockRange) {
	for _, wanted := range along {
		for key := (store.BlockKey{Blob: wanted.Blob, Index: wanted.First}); key.Index <= wanted.Last; key.Index++ {
			if !r.blocks.Contains(key) {
				f = r.want(f, key)
			}
		}
	}
	if f != nil {
		go r.run(f)
	}
}

func (r *Reader) run(f *fetch) {
	r.slots <- struct{}{}
	blocks, err := r.source.Blocks(r.life, r.family, f.ranges)
	<-r.slots
	f.blocks, f.err = make(map[store.BlockKey][]byte, len(blocks)), err
	for i := range blocks {
		b := &blocks[i]
		if b.Sum != b.Checksum() {
			b.Data = nil
		}
		f.blocks[b.BlockKey] = b.Data
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range blocks {
		if b.Data != nil {
			r.keep(b.BlockKey, b.Data)
		}
	}
	for _, fetched := range f.ranges {
		for index := fetched.First; index <= fetched.Last; index++ {
			delete(r.loading, store.BlockKey{Blob: fetched.Blob, Index: index})
		}
	}
	close(f.done)
}
