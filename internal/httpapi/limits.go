package httpapi

import (
	"sync"
	"time"

	"github.com/fsmount/fsmount/namespace"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	// maxText bounds a body that is taken into memory whole. Those of files are bound by the quota.
	maxText = 8 << 20
	// smallBody is the most that a request can bring without counting as a transfer.
	smallBody = 64 << 10
)

// Limits bound what callers can take of a server. All must be set.
type Limits struct {
	Connections int
	// Transfers are archives, patches, and requests with a body that is large or of unknown length.
	Transfers int
	Watches   int
	// Snapshots is how many a namespace may have before another needs admin access:
	// what they hold is outside the quota.
	Snapshots int
	// Stall is how long a body or a reply may make no progress.
	Stall time.Duration
	// KeepAlive is the time between comments in a watch.
	KeepAlive time.Duration
	// Drain is how long a shutdown waits for requests.
	Drain time.Duration
}

// DefaultLimits are those that docs/http.md states.
var DefaultLimits = Limits{
	Connections: 1024, Transfers: 32, Watches: 256, Snapshots: 100,
	Stall: 30 * time.Second, KeepAlive: 15 * time.Second, Drain: 20 * time.Second,
}

// tally counts requests that are under way.
type tally struct {
	mu    sync.Mutex
	total int
	held  map[namespace.Name]int
}

// add returns the new counts, for the namespace and for all.
func (t *tally) add(name namespace.Name, n int) (own, total int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		t.held = map[namespace.Name]int{}
	}
	t.total += n
	if t.held[name] += n; t.held[name] == 0 {
		delete(t.held, name)
	}
	return t.held[name], t.total
}

func (t *tally) inUse() float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return float64(t.total)
}

// slots bound lasting requests of one kind. A namespace gets at most a quarter of
// them, so that one agent cannot shut out the others.
type slots struct {
	tally
	kind       string
	most, each int
}

func newSlots(kind string, most int) *slots {
	return &slots{kind: kind, most: most, each: max(1, most/4)}
}

// take never waits.
func (s *slots) take(name namespace.Name) error {
	if own, total := s.add(name, 1); total > s.most || own > s.each {
		s.release(name)
		return refuse(busy, "too many %s at once: the server takes %d, and %d for one namespace: try again soon", s.kind, s.most, s.each)
	}
	return nil
}

func (s *slots) release(name namespace.Name) { s.add(name, -1) }
