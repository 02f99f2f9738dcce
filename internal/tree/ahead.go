package tree

import (
	"github.com/fsmount/fsmount/store"
)

const (
	// A window of read-ahead starts small, and grows each time the last one proves useful.
	firstWindow = 256 << 10
	lastWindow  = 2 << 20
	// streamWindows is how many windows are kept ahead of a reader of a large file.
	streamWindows = 3
	// mostStreams is how many such readers are told apart.
	mostStreams = 16
	// mostSteps bounds the names that one window of small files looks at.
	mostSteps = 2048
)

// readAhead guesses what will be read next: the rest of a large file, or the
// small files that a recursive listing would come to after this one.
type readAhead struct {
	streams map[store.Ino]*stream

	window uint32 // numbers the newest window of small files
	size   int64
	last   *node // where it ended
	used   bool  // whether the one before it was read from
}

type stream struct{ readTo, fetchedTo, size int64 }

// aheadPlan is the queries to start before a read, and what to add to the read's own.
type aheadPlan struct {
	before [][]store.BlockRange
	along  []store.BlockRange
	// streaming says that what is read is unlikely to be read again soon.
	streaming bool
}

func (t *Tree) planAhead(n *node, off, end int64) aheadPlan {
	if n.Size > store.SmallFile {
		return t.planStream(n, off, end)
	}
	if !t.opts.Mounted {
		return aheadPlan{}
	}
	a := &t.ahead
	switch x := n.firstFrom(off); {
	case n.window != 0 && n.window == a.window:
		a.used = true
		return aheadPlan{before: [][]store.BlockRange{t.nextWindow(a.last, nil)}}
	case x.fresh != nil || t.reader.Has(x.row(n.Ino)):
		return aheadPlan{}
	}
	if !a.used {
		a.size = 0
	}
	a.used = false
	return aheadPlan{along: t.appendEarlier(t.nextWindow(n, t.appendRanges(nil, n, 0, n.Size)), n)}
}

// grow returns the size of the window after one of the given size. Read-ahead may use only part of the cache.
func (t *Tree) grow(size int64) int64 {
	_, limit := t.reader.Size()
	return min(max(4*size, firstWindow), lastWindow, limit/(2*mostStreams))
}

func (t *Tree) planStream(n *node, off, end int64) (plan aheadPlan) {
	a := &t.ahead
	s := a.streams[n.Ino]
	if s == nil {
		if len(a.streams) >= mostStreams || a.streams == nil {
			a.streams = map[store.Ino]*stream{}
		}
		s = &stream{}
		a.streams[n.Ino] = s
	}
	// The kernel's own read-ahead can arrive a little out of order.
	if slack := 2 * (end - off); off < s.readTo-2*slack || off > s.readTo+slack {
		*s = stream{readTo: end}
		return plan
	}
	s.readTo, plan.streaming = max(s.readTo, end), true
	s.fetchedTo = max(s.fetchedTo, off)
	for reach := s.size; s.fetchedTo < min(n.Size, end+streamWindows*reach); {
		if s.size = t.grow(s.size); s.size == 0 {
			break
		}
		plan.before = append(plan.before, t.appendRanges(nil, n, s.fetchedTo, s.fetchedTo+s.size))
		s.fetchedTo += s.size
	}
	return plan
}

// nextWindow appends the content of the small files that follow n.
func (t *Tree) nextWindow(n *node, ranges []store.BlockRange) []store.BlockRange {
	a := &t.ahead
	a.window++
	a.size = t.grow(a.size)
	for room, steps := a.size, 0; room > 0 && steps < mostSteps && n != nil; steps++ {
		if n = t.following(n); t.isWorthFetching(n) {
			ranges = t.appendRanges(ranges, n, 0, n.Size)
			n.window, room = a.window, room-n.Allocated
		}
	}
	a.last = n
	return ranges
}

// appendEarlier appends the small files before n in its directory, since some programs walk backwards.
func (t *Tree) appendEarlier(ranges []store.BlockRange, n *node) []store.BlockRange {
	parent := t.nodes[n.parent]
	if parent == nil {
		return ranges
	}
	order := parent.dir.order
	end := len(order) - len(parent.dir.after(n.cookie))
	for room, i := t.ahead.size, end-1; room > 0 && i >= max(0, end-mostSteps); i-- {
		if sibling := order[i].node; sibling != n && t.isWorthFetching(sibling) {
			ranges = t.appendRanges(ranges, sibling, 0, sibling.Size)
			room -= sibling.Allocated
		}
	}
	return ranges
}

func (t *Tree) isWorthFetching(n *node) bool {
	return n != nil && n.extents.Len() > 0 && n.Size <= store.SmallFile && !t.reader.Has(n.firstFrom(0).row(n.Ino))
}

// following returns the node after n in a depth-first walk of what is loaded.
func (t *Tree) following(n *node) *node {
	dir, cookie := n, uint64(0)
	if n.dir == nil {
		dir, cookie = t.nodes[n.parent], n.cookie
	}
	for ; dir != nil; dir, cookie = t.nodes[dir.parent], dir.cookie {
		for _, e := range dir.dir.after(cookie) {
			// A file of several names is visited under only one, or the walk would jump.
			if e.node != nil && e.node.parent == dir.Ino && e.node.cookie == e.cookie {
				return e.node
			}
		}
	}
	return nil
}

// appendRanges appends the stored blocks of n between two offsets.
func (t *Tree) appendRanges(ranges []store.BlockRange, n *node, from, to int64) []store.BlockRange {
	for whole := range n.overlapping(from, to) {
		if x := whole.clip(from, to); x.fresh == nil && t.unsent(x.blob) == nil {
			ranges = append(ranges, x.row(n.Ino).Blocks())
		}
	}
	return ranges
}
