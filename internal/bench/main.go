//go:build linux

// Command bench times the same workloads on fsmount and its peers, side by side.
// Start it with scripts/bench, which installs the tools that it drives.
//
// In each round every target in turn gets an empty file system and runs the
// workloads; only one is mounted at a time, so none pays for another's
// background work. A timed write ends with the target's durability barrier.
// Cold means just after a remount with no local state; whatever stands behind
// the mount (Postgres, the SQLite file, the disk) keeps its own caches. What
// was written is checked after such a remount, and a mismatch fails the run.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	log.SetFlags(0)
	if err := run(parseFlags()); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(opt options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if opt.list {
		for _, w := range allWorkloads() {
			fmt.Printf("%-10s %s\n", w.set, w.name)
		}
		return nil
	}
	targets, err := selectTargets(opt)
	if err != nil {
		return err
	}
	workloads, err := selectWorkloads(opt.workloads)
	if err != nil {
		return err
	}

	b := &bench{options: opt}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.prepare(ctx, targets, workloads); err != nil {
		return err
	}
	results := newReport(b, targets, workloads)
	for round := range opt.rounds {
		for turn := range targets {
			// Each round starts with another target, so none always follows the same one.
			t := targets[(round+turn)%len(targets)]
			err := b.runAll(ctx, t, workloads, func(w workload, s sample) {
				log.Printf("round %d  %-13s  %-17s %9.0f ms", round+1, t.name, w.name, s[elapsed])
				results.add(w, t, s)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	fmt.Print(results.markdown())
	return errors.Join(save(opt.json, results.json), save(opt.chart, results.chart))
}

// save writes a file, if one was asked for.
func save(path string, encode func() ([]byte, error)) error {
	if path == "" {
		return nil
	}
	encoded, err := encode()
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o644)
}
