//go:build linux

package main

import (
	"math"
	"strings"
	"testing"
)

func TestRatiosUseTheBetterJuiceFSOnEachWorkload(t *testing.T) {
	targets, err := selectTargets(options{targets: []string{"postgres", "juicefs", "juicefs-tuned"}, juicefs: "juicefs"})
	if err != nil {
		t.Fatal(err)
	}
	workloads, err := selectWorkloads([]string{"grep-*"})
	if err != nil {
		t.Fatal(err)
	}
	r := newReport(&bench{}, targets, workloads)
	for w, byTarget := range [][][]float64{{{99, 10, 1}, {20}, {50}}, {{5, 15}, {900}, {80}}} {
		for i, times := range byTarget {
			for _, ms := range times {
				r.add(workloads[w], targets[i], sample{elapsed: ms})
			}
		}
	}
	if got := r.geometricMean(r.ratios()[0], workloads); !(math.Abs(got-4) < 1e-9) {
		t.Errorf("the mean of 2x and 8x is %v, want 4", got)
	}
	if svg, err := r.chart(); err != nil || !strings.Contains(string(svg), ">8.0x<") || !strings.Contains(string(svg), "mean 4.0") {
		t.Errorf("the chart lacks the figures: %v\n%s", err, svg)
	}
	want := "| grep-warm | 10 | 900 | 80 | 8.00x | | geometric mean | | | | 4.00x |"
	if got := r.markdown(); !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
		t.Errorf("the table lacks %q:\n%s", want, got)
	}
}

func TestWrongContentsFailTheRun(t *testing.T) {
	b := &bench{options: options{scale: 0.01, seed: 1}}
	defer func() { _ = b.close() }()
	disk := allTargets()[:1]
	if err := b.prepare(t.Context(), disk, core); err != nil {
		t.Fatal(err)
	}
	run := func(w workload) error {
		return b.runAll(t.Context(), disk[0], []workload{w}, func(workload, sample) {})
	}
	for name, damage := range map[string]string{
		"untar":        `find tree -type f -exec truncate -s -1 {} +`,
		"append":       `echo >>log`,
		"git-commit":   `git ls-files -z | xargs -0 truncate -s -1`,
		"random-write": `cp "$IN/big" big`,
		"grep-cold":    `pwd`,
	} {
		w := workloadNamed(name)
		if err := run(w); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		w.run += "; " + damage
		if run(w) == nil {
			t.Errorf("%s passed despite %s", name, damage)
		}
	}
}
