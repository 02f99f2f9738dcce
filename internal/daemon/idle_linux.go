package daemon

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/fsmount/fsmount/fusefs"
)

const (
	// quietFor is how long a daemon goes without reading or saving before it gives memory back.
	quietFor = 20 * time.Second
	// idleCache is the content that an idle daemon keeps, so that a small workspace stays warm.
	idleCache = 4 << 20
)

// slimWhenIdle shrinks the process once in each quiet spell. Probes do not end one.
func (d *daemon) slimWhenIdle(server *fusefs.Server) {
	ticks := time.NewTicker(quietFor)
	defer ticks.Stop()
	for last, slimmed := int64(0), int64(0); ; {
		select {
		case <-server.Done():
			return
		case <-ticks.C:
		}
		m := server.Status()
		work := m.Commits + m.CacheHits + m.CacheMisses
		if work == last && work != slimmed {
			d.db.TrimCache(idleCache)
			runtime.GC() // pooled buffers outlive one collection
			debug.FreeOSMemory()
			slimmed = work
		}
		last = work
	}
}
