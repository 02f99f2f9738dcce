package namespace

import (
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// scanners is how many batches of files are fetched or read at once.
	scanners = 4
	// A batch starts small, for the scan that soon has enough, and doubles.
	firstBatch = 64 << 10
	lastBatch  = 1 << 20
	// fileWeight is about what fetching a file costs beyond its bytes.
	fileWeight = 512
)

// scanner reads the file at some place in path order.
type scanner func(place int, f *File) (enough bool, err error)

// scan has several scanners read the regular files that dir covers: itself, or
// those under it. Once one has had enough, the files still read are all those up to some place.
func (r *Reader) scan(dir string, newScanner func() scanner) error {
	files, err := r.filesIn(dir)
	if err != nil {
		return err
	}
	queue := batches{files: files, size: firstBatch}
	var group errgroup.Group
	var stop atomic.Bool
	for range min(scanners, len(files)) {
		read := newScanner()
		group.Go(func() error {
			defer stop.Store(true)
			for !stop.Load() {
				place, batch := queue.next()
				if len(batch) == 0 {
					break
				}
				if enough, err := r.scanBatch(place, batch, read); enough || err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (r *Reader) scanBatch(place int, batch []FileInfo, read scanner) (enough bool, err error) {
	r.vol.Prefetch(batch)
	for i := range batch {
		f, err := r.open(batch[i].Path)
		if errors.Is(err, ErrNotFound) {
			continue // other programs can change a plain folder at any time
		} else if err != nil {
			return false, err
		}
		done, err := read(place+i, f)
		if err = errors.Join(err, f.Close(), r.ctx.Err()); err != nil {
			return false, err
		}
		enough = enough || done
	}
	return enough, nil
}

// filesIn lists the regular files that dir covers and that are not empty. A missing one covers none.
func (r *Reader) filesIn(dir string) (files []FileInfo, err error) {
	add := func(info FileInfo) error {
		if info.Mode.IsRegular() && info.Size > 0 {
			files = append(files, info)
		}
		return nil
	}
	info, err := r.Stat(dir)
	switch {
	case err != nil:
		return nil, notFoundAs(err, nil)
	case info.Mode.IsDir():
		err = r.vol.Walk(info.Path, AnyDepth, add)
	default:
		err = add(info)
	}
	return files, err
}

// batches hands out files in order.
type batches struct {
	mu    sync.Mutex
	files []FileInfo
	taken int
	size  int64
}

func (b *batches) next() (place int, batch []FileInfo) {
	b.mu.Lock()
	defer b.mu.Unlock()
	place = b.taken
	for room := b.size; room > 0 && b.taken < len(b.files); b.taken++ {
		room -= b.files[b.taken].Size + fileWeight
	}
	b.size = min(2*b.size, lastBatch)
	return place, b.files[place:b.taken]
}
