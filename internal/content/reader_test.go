package content

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fsmount/fsmount/store"
)

// shelf is a Source of one blob.
type shelf struct {
	blob    store.Token
	data    []byte
	blocks  []store.Block
	queries atomic.Int32
	gate    chan struct{}
}

func newShelf(size int) *shelf {
	s := &shelf{blob: NewBlob(), data: make([]byte, size), gate: make(chan struct{})}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.data)
	s.blocks = AppendBlocks(nil, s.blob, bytes.Clone(s.data))
	return s
}

func (s *shelf) Blocks(_ context.Context, _ int64, ranges []store.BlockRange) (found []store.Block, _ error) {
	s.queries.Add(1)
	<-s.gate
	for _, r := range ranges {
		found = append(found, s.blocks[min(int(r.First), len(s.blocks)):min(int(r.Last)+1, len(s.blocks))]...)
	}
	return found, nil
}

func (s *shelf) read(ctx context.Context, r *Reader, from, to int) error {
	got := make([]byte, to-from)
	if err := r.Read(ctx, []Piece{{s.blob, int32(from), got}}, nil); err != nil {
		return err
	}
	if !bytes.Equal(got, s.data[from:to]) {
		return errors.New("wrong bytes")
	}
	return nil
}

func TestReadsAreRightWhateverTheCacheSize(t *testing.T) {
	for _, size := range []int64{0, 20_000, 1 << 20} {
		s, cache := newShelf(100_000), NewCache(size)
		close(s.gate)
		r, random := cache.Reader(t.Context(), s, 1), rand.New(rand.NewPCG(1, 2))
		for range 200 {
			from := random.IntN(len(s.data))
			if err := s.read(t.Context(), r, from, from+random.IntN(len(s.data)-from)); err != nil {
				t.Fatalf("cache of %d: %v", size, err)
			}
		}
		if used, _ := cache.Size(); used > size {
			t.Errorf("a cache of %d holds %d", size, used)
		}
	}
}

func TestReadersShareAQueryThatOutlivesTheFirst(t *testing.T) {
	s := newShelf(30_000)
	r := NewCache(1<<20).Reader(t.Context(), s, 1)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.read(impatient, r, 0, 30_000); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled read: %v", err)
	}
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if err := s.read(t.Context(), r, 5, 29_000); err != nil {
				t.Error(err)
			}
		})
	}
	close(s.gate)
	if readers.Wait(); s.queries.Load() != 1 {
		t.Errorf("%d queries, want 1", s.queries.Load())
	}
}

func TestBadBlocksAreNeverReturned(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(s *shelf)
		want  error
	}{
		"flipped":   {func(s *shelf) { s.blocks[1].Data[9] ^= 1 }, ErrDamaged},
		"misplaced": {func(s *shelf) { s.blocks[1].Data, s.blocks[1].Sum = s.blocks[0].Data, s.blocks[0].Sum }, ErrDamaged},
		"missing":   {func(s *shelf) { s.blocks = s.blocks[:1] }, ErrMissing},
	} {
		s := newShelf(2 * store.BlockSize)
		close(s.gate)
		test.spoil(s)
		r := NewCache(1<<20).Reader(t.Context(), s, 1)
		if err := s.read(t.Context(), r, 0, len(s.data)); !errors.Is(err, test.want) {
			t.Errorf("%s: %v, want %v", name, err, test.want)
		}
		if err := s.read(t.Context(), r, 0, store.BlockSize); err != nil {
			t.Errorf("%s: the intact block: %v", name, err)
		}
	}
}
