//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

var costColumns = []struct {
	metric
	title string
}{
	{requests, "FUSE requests"}, {queries, "queries"}, {commits, "commits"}, {roundTrips, "SQL round trips"},
	{wal, "WAL KiB"}, {growth, "growth KiB"}, {cpu, "CPU ms"}, {rss, "RSS MiB"}, {peakRSS, "peak RSS MiB"},
	{connections, "connections"}, {opening, "opening ms"}, {saveRate, "saves/s"}, {medianSave, "median ms"}, {slowSave, "p99 ms"},
}

func (r *report) markdown() string {
	text := fmt.Sprintf("%s. Median of %d, scale %g, seed %d.", r.Machine, r.Rounds, r.Scale, r.Seed)
	if r.Tree != "" {
		text += fmt.Sprintf(" The tree has %s.", r.Tree)
	}
	if r.Postgres != "" {
		text += fmt.Sprintf(" Postgres %s answers in %.2f ms.", r.Postgres, r.DirectMs)
	}
	if r.RelayedMs > 0 {
		text += fmt.Sprintf(" Through the relay it takes %.2f ms.", r.RelayedMs)
	}
	text += "\n"
	for _, set := range []string{coreSet, jobSet, scenarioSet, historySet, agedSet, archiveSet, hostSet, teamSet, httpSet} {
		if workloads := r.inSet(set); len(workloads) > 0 {
			text += "\n## Time in ms: " + set + "\n\n" + r.times(workloads).String()
		}
	}
	// A peer's costs are in the JSON, and shown only when there is nothing else.
	anyOurs := slices.ContainsFunc(r.targets, func(t target) bool { return t.ours })
	for _, t := range r.targets {
		if calls := slices.Concat(r.inSet(apiSet), r.inSet(httpSet)); t.ours && len(calls) > 0 {
			text += "\n## File API, in µs a call: " + t.name + "\n\n" + r.callTimes(t, calls).String()
		}
		if t.ours && len(r.inSet(sweepSet)) > 0 {
			text += "\n## Every call, in ms: " + t.name + "\n\n" + r.sweepTimes(t).String()
		}
		if costs := r.costs(t); len(costs) > 1 && (t.ours || !anyOurs && t.daemon != nil) {
			text += "\n## Costs: " + t.name + "\n\n" + costs.String()
		}
	}
	return text
}

func (r *report) times(workloads []workload) grid {
	g := newGrid(workloads)
	for _, t := range r.targets {
		g = append(g, column(t.name, workloads, number, func(w workload) float64 { return r.median(w, t, elapsed) }))
	}
	ratios := r.ratios()
	if len(ratios) == 0 || !slices.Contains([]string{coreSet, jobSet, teamSet}, workloads[0].set) {
		return g
	}
	g[0] = append(g[0], "geometric mean")
	for _, q := range ratios {
		cells := column(q.name, workloads, multiple, func(w workload) float64 { return r.ratio(q, w) })
		g = append(g, append(cells, multiple(r.geometricMean(q, workloads))))
	}
	return g
}

func (r *report) costs(t target) grid {
	g := newGrid(r.workloads)
	for _, c := range costColumns {
		g = g.with(column(c.title, r.workloads, number, func(w workload) float64 { return r.median(w, t, c.metric) }))
	}
	return g
}

// callTimes puts each call of the API after the bare statement that it is held against.
func (r *report) callTimes(t target, workloads []workload) grid {
	g := newGrid(workloads)
	add := func(bare metric, calls ...metric) {
		for _, m := range append([]metric{bare}, calls...) {
			g = g.with(column(strings.TrimSuffix(string(m), "Us"), workloads, number, func(w workload) float64 { return r.median(w, t, m) }))
			if m != bare {
				g = g.with(column("ratio", workloads, multiple, func(w workload) float64 { return r.median(w, t, m) / r.median(w, t, bare) }))
			}
		}
	}
	add(bareSelect, apiRead)
	add(bareUpsert, apiWrite, apiAppend)
	add(bareLike, apiSearch, apiColdSearch)
	add(directCall, toolCall, stdioCall, httpCall)
	add(emptyCall)
	return g
}

// with adds a column, unless nothing in it was measured.
func (g grid) with(cells []string) grid {
	if anyMeasured(cells) {
		return append(g, cells)
	}
	return g
}

// anyMeasured looks at the cells after the title.
func anyMeasured(cells []string) bool {
	return slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "-" })
}

func number(value float64) string {
	switch {
	case math.IsNaN(value):
		return "-"
	case value < 10:
		return humanize.Ftoa(math.Round(value*10) / 10)
	}
	return humanize.Comma(int64(math.Round(value)))
}

func multiple(value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	return fmt.Sprintf("%.2fx", value)
}

// A grid is a table by columns, each starting with its title. The first names
// the rows; the others may be shorter.
type grid [][]string

func newGrid(workloads []workload) grid {
	names := []string{"Workload"}
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return grid{names}
}

func column(title string, workloads []workload, format func(float64) string, value func(workload) float64) []string {
	cells := []string{title}
	for _, w := range workloads {
		cells = append(cells, format(value(w)))
	}
	return cells
}

// String pads the cells, so that the Markdown also reads well on a terminal.
func (g grid) String() string {
	rows, rule := make([]string, len(g[0])), ""
	for i, cells := range g {
		width := len(slices.MaxFunc(cells, func(a, b string) int { return len(a) - len(b) }))
		format, align := "| %*s ", ":"
		if i == 0 {
			format, align = "| %-*s ", "-"
		}
		rule += "|" + strings.Repeat("-", width+1) + align
		for row, cell := range slices.Concat(cells, make([]string, len(rows)-len(cells))) {
			rows[row] += fmt.Sprintf(format, width, cell)
		}
	}
	return strings.Join(slices.Insert(rows, 1, rule), "|\n") + "|\n"
}
