//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws, as SVG, how many times as fast as JuiceFS fsmount on Postgres ran each core workload.
func (r *report) chart() ([]byte, error) {
	ratios, workloads := r.ratios(), r.inSet(coreSet)
	i := slices.IndexFunc(ratios, func(q ratio) bool { return q.name == "best juicefs / postgres" })
	if i < 0 || len(workloads) == 0 {
		return nil, errors.New("a chart needs core workloads, and the targets postgres and juicefs")
	}
	lead := func(w workload) float64 { return r.ratio(ratios[i], w) }
	slices.SortStableFunc(workloads, func(a, b workload) int { return cmp.Compare(lead(b), lead(a)) })

	const left, top, row, width = 120, 44, 20, 640
	bottom := top + row*len(workloads)
	perDoubling := (width - left - 60) / math.Max(1, math.Log2(lead(workloads[0])))
	x := func(times float64) float64 { return left + perDoubling*math.Log2(math.Max(1, times)) }

	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	put(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">`, width, bottom+30)
	put(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	put(`<text x="12" y="24" font-size="14" font-weight="bold">Times as fast as JuiceFS on the same Postgres (geometric mean %.1f)</text>`,
		r.geometricMean(ratios[i], workloads))
	for times := 1.0; times <= lead(workloads[0]); times *= 2 {
		put(`<path d="M%.0f %dV%d" stroke="#ddd"/>`, x(times), top, bottom)
		put(`<text x="%.0f" y="%d" text-anchor="middle" fill="#666">%gx</text>`, x(times), bottom+16, times)
	}
	for n, w := range workloads {
		y := top + row*n
		put(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+14, w.name)
		put(`<rect x="%d" y="%d" width="%.0f" height="14" fill="#2b6cb0"/>`, left, y+3, x(lead(w))-left)
		put(`<text x="%.0f" y="%d">%.1fx</text>`, x(lead(w))+5, y+14, lead(w))
	}
	put(`</svg>`)
	return []byte(svg.String()), nil
}
