//go:build linux

package main

import (
	"context"
	"fmt"
	"path"
	"slices"
)

const (
	coreSet     = "core"
	jobSet      = "jobs"
	scenarioSet = "scenarios"
	apiSet      = "api"
	historySet  = "history"
	agedSet     = "aged"
	archiveSet  = "archive"
	teamSet     = "team"
	hostSet     = "hosts"
	httpSet     = "http"
	sweepSet    = "sweep"
)

// A workload is a timed script, run in a volume's root: see bench.shell.
type workload struct {
	name, set string
	input     string // a key of inputs, to be made first
	after     string // the workload whose result it works on
	setup     string // an untimed script to run first
	run       string // the timed script; with none, the mount is timed
	// check fails unless what run wrote is there. Having one marks a writer,
	// whose time includes the durability barrier.
	check      string
	compared   bool // run prints the same lines here as in $IN
	cold       bool // a remount with no local state comes first
	warm       bool // an untimed run comes first
	overwrites bool // it changes what earlier workloads wrote, so check those first
	ours       bool // only fsmount runs it
	conditions
	// calls, in place of scripts, times calls of fsmount's file API.
	calls func(context.Context, *apiVolume) (sample, error)
	// drive, in place of scripts, does and measures the work itself.
	drive func(context.Context, *volume) (sample, error)
}

func allWorkloads() (all []workload) {
	add := func(set string, workloads []workload) {
		for _, w := range workloads {
			w.set = set
			all = append(all, w)
		}
	}
	add(coreSet, core)
	add(jobSet, jobs)
	add(scenarioSet, scenarios)
	add(historySet, historyWorkloads)
	add(agedSet, agedWorkloads())
	add(archiveSet, archiveWorkloads)
	add(hostSet, hostWorkloads)
	add(teamSet, teamWorkloads)
	add(apiSet, apiWorkloads)
	add(apiSet, toolWorkloads())
	add(httpSet, httpWorkloads)
	add(sweepSet, sweepWorkloads())
	return all
}

func workloadNamed(name string) workload {
	all := allWorkloads()
	return all[slices.IndexFunc(all, func(w workload) bool { return w.name == name })]
}

// selectWorkloads keeps their fixed order, which the later ones rely on.
func selectWorkloads(patterns []string) ([]workload, error) {
	all, chosen := allWorkloads(), map[string]bool{}
	for _, pattern := range patterns {
		found := false
		for _, w := range all {
			if match, _ := path.Match(pattern, w.name); match || pattern == w.set {
				chosen[w.name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no workload matches %q: see --list", pattern)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool { return !chosen[w.name] }), nil
}
