//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// A report holds a run's samples and how they were taken.
type report struct {
	Machine string  `json:"machine"`
	Rounds  int     `json:"rounds"`
	Scale   float64 `json:"scale"`
	Seed    uint64  `json:"seed"`
	Tree    string  `json:"tree,omitempty"`
	// The measured round trips to Postgres, without and with the added delay.
	Postgres  string  `json:"postgres,omitempty"`
	DirectMs  float64 `json:"directRoundTripMs,omitempty"`
	RelayedMs float64 `json:"relayedRoundTripMs,omitempty"`
	// Samples are by workload, then target, then round.
	Samples map[string]map[string][]sample `json:"samples"`

	targets   []target
	workloads []workload
}

func newReport(b *bench, targets []target, workloads []workload) *report {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // fails only on a bad pointer
	r := &report{
		Machine: fmt.Sprintf("%d cores, %s, Linux %s", runtime.NumCPU(), runtime.GOARCH, unix.ByteSliceToString(kernel.Release[:])),
		Rounds:  b.rounds, Scale: b.scale, Seed: b.seed, Tree: b.tree,
		Samples: map[string]map[string][]sample{},
		targets: targets, workloads: workloads,
	}
	if s := b.server; s != nil {
		r.Postgres = s.conn.PgConn().ParameterStatus("server_version")
		r.DirectMs, r.RelayedMs = milliseconds(s.direct), milliseconds(s.relayed)
	}
	return r
}

func (r *report) add(w workload, t target, s sample) {
	if r.Samples[w.name] == nil {
		r.Samples[w.name] = map[string][]sample{}
	}
	r.Samples[w.name][t.name] = append(r.Samples[w.name][t.name], s)
}

// median is NaN for what was not measured.
func (r *report) median(w workload, t target, m metric) float64 {
	var values []float64
	for _, s := range r.Samples[w.name][t.name] {
		if value, ok := s[m]; ok {
			values = append(values, value)
		}
	}
	return median(values)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// A ratio divides the best time of some targets by the best of others.
type ratio struct {
	name     string
	dividend []target
	divisor  []target
}

// ratios say, for each fsmount target, how many times faster it is than the
// better JuiceFS setting and than bindfs, and how many times slower than disk.
func (r *report) ratios() (ratios []ratio) {
	peers := map[string][]target{}
	for _, t := range r.targets {
		name := t.name
		if t.juicefs {
			name = "best juicefs"
		}
		peers[name] = append(peers[name], t)
	}
	for _, t := range r.targets {
		for _, pair := range [][2]string{{"best juicefs", t.name}, {"bindfs", t.name}, {t.name, "disk"}} {
			if dividend, divisor := peers[pair[0]], peers[pair[1]]; t.ours && dividend != nil && divisor != nil {
				ratios = append(ratios, ratio{pair[0] + " / " + pair[1], dividend, divisor})
			}
		}
	}
	return ratios
}

func (r *report) ratio(q ratio, w workload) float64 {
	best := func(targets []target) float64 {
		least := math.Inf(1)
		for _, t := range targets {
			least = min(least, r.median(w, t, elapsed))
		}
		return least
	}
	return best(q.dividend) / best(q.divisor)
}

// geometricMean is over the workloads for which there is a ratio.
func (r *report) geometricMean(q ratio, workloads []workload) float64 {
	var sum, count float64
	for _, w := range workloads {
		if value := r.ratio(q, w); !math.IsNaN(value) {
			sum, count = sum+math.Log(value), count+1
		}
	}
	return math.Exp(sum / count)
}

func (r *report) inSet(set string) []workload {
	return slices.DeleteFunc(slices.Clone(r.workloads), func(w workload) bool { return w.set != set })
}

// json adds to the samples each ratio by workload, and its mean by set.
func (r *report) json() ([]byte, error) {
	type table = map[string]map[string]float64
	ratios, means := table{}, table{}
	put := func(t table, q ratio, key string, value float64) {
		if t[q.name] == nil {
			t[q.name] = map[string]float64{}
		}
		if !math.IsNaN(value) {
			t[q.name][key] = value
		}
	}
	for _, q := range r.ratios() {
		for _, w := range r.workloads {
			put(ratios, q, w.name, r.ratio(q, w))
		}
		for _, set := range []string{coreSet, jobSet} {
			put(means, q, set, r.geometricMean(q, r.inSet(set)))
		}
	}
	return json.MarshalIndent(struct {
		*report
		Ratios table `json:"ratios"`
		Means  table `json:"geometricMeans"`
	}{r, ratios, means}, "", "  ")
}
