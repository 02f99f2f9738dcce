package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fsmount/fsmount/internal/status"
)

// MountCollector reports on a mount. Its function returns the mount's status, or
// nil while there is none, and whether the mount is ready.
type MountCollector func() (m *status.Mount, ready bool)

// Describe sends nothing, since most of the metrics exist only once there is a mount.
func (MountCollector) Describe(chan<- *prometheus.Desc) {}

// Collect takes all of its figures from one status.
func (c MountCollector) Collect(metrics chan<- prometheus.Metric) {
	m, ready := c()
	out := sink(metrics)
	out.gauge("ready", "1 if the mount is ready, as /readyz tells it.", oneIf(ready))
	if m == nil {
		return
	}
	out.gauge("namespaces_open", "Namespaces that are open.", float64(m.Namespaces))
	out.counters("calls_total", "Requests from the kernel.", "operation", m.Calls)
	out.counters("errors_total", "Requests that were answered with an error.", "errno", m.Errors)
	out.counter("queries_total", "Queries sent to the database.", m.Queries)
	out.counter("commits_total", "Commits made.", m.Commits)
	out.histogram("commit_duration_seconds", "How long commits took.", m.CommitSeconds)
	out.gauge("unsaved_bytes", "About how much has been acknowledged and not yet committed.", float64(m.UnsavedBytes))
	out.gauge("unsaved_age_seconds", "Age of the oldest change that is not yet committed.", m.UnsavedSeconds)
	out.gauge("cache_bytes", "Content held in memory.", float64(m.CacheBytes))
	out.gauge("cache_limit_bytes", "The most content that is held in memory.", float64(m.CacheLimit))
	out.counter("cache_hits_total", "Blocks found in the cache.", m.CacheHits)
	out.counter("cache_misses_total", "Blocks not found in the cache.", m.CacheMisses)
	out.gauge("used_bytes", "Bytes counted against the quota.", float64(m.Bytes))
	out.gauge("used_files", "Files counted against the quota.", float64(m.Files))
	out.gauge("used_directories", "Directories counted against the quota.", float64(m.Dirs))
	if m.MaxBytes > 0 { // a mount of many namespaces has no limits of its own
		out.gauge("limit_bytes", "The limit on bytes.", float64(m.MaxBytes))
		out.gauge("limit_file_bytes", "The limit on the size of one file.", float64(m.MaxFileBytes))
		out.gauge("limit_files", "The limit on files, and that on directories.", float64(m.MaxFiles))
	}
	out.counter("quota_refusals_total", "Calls that a quota refused.", m.Refusals)
	out.gauge("journals_awaiting_recovery", "Journals in the state folder that hold work which no mount is saving.", float64(m.Journals))
	out.gauge("goroutines", "Goroutines in the daemon.", float64(m.Goroutines))
}

type sink chan<- prometheus.Metric

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("fsmount_"+name, help, labels, nil)
}

func (s sink) gauge(name, help string, value float64) {
	s <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
}

func (s sink) counter(name, help string, value int64) {
	s <- prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func (s sink) counters(name, help, label string, values map[string]int64) {
	desc := describe(name, help, label)
	for key, value := range values {
		s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), key)
	}
}

func (s sink) histogram(name, help string, h status.Histogram) {
	buckets := make(map[float64]uint64, len(status.Bounds))
	for i, bound := range status.Bounds {
		buckets[bound] = h.AtMost[i]
	}
	s <- prometheus.MustNewConstHistogram(describe(name, help), h.Count, h.Sum, buckets)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
