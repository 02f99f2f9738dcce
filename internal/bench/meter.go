//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A metric is a key of a sample, and of the JSON.
type metric string

const (
	elapsed    metric = "ms"
	requests   metric = "requests"   // FUSE requests
	queries    metric = "queries"    // calls to the store
	commits    metric = "commits"    // batches committed
	roundTrips metric = "roundTrips" // to Postgres, seen by the relay
	wal        metric = "walKiB"
	growth     metric = "growthKiB"  // of the database, in the history set
	cpu        metric = "cpuMs"      // of the daemon
	rss        metric = "rssMiB"     // of the daemon, at the end
	peakRSS    metric = "peakRssMiB" // of the daemon, during the workload
)

// A sample is one run of a workload. It lacks the metrics that its target lacks.
type sample map[metric]float64

// A meter measures what a volume uses from one moment on.
type meter struct {
	*volume
	before sample
}

func (v *volume) startMeter(ctx context.Context) (meter, error) {
	before, pid, err := v.totals(ctx)
	if err == nil && pid != 0 {
		const resetPeakRSS = "5"
		err = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeakRSS), 0)
	}
	return meter{v, before}, err
}

func (m meter) read(ctx context.Context, took time.Duration) (sample, error) {
	s, pid, err := m.totals(ctx)
	if err != nil {
		return nil, err
	}
	for name, value := range m.before {
		s[name] -= value
	}
	if s[requests] > 0 {
		s[requests]-- // the one that asked for the count
	}
	s[elapsed] = milliseconds(took)
	if pid != 0 {
		err = readMemory(pid, s)
	}
	return s, err
}

// totals reads the running counts, and the daemon's pid if there is one.
func (v *volume) totals(ctx context.Context) (s sample, pid int, err error) {
	s = sample{}
	if v.relay != nil {
		s[roundTrips] = float64(v.relay.RoundTrips())
	}
	if v.database != nil {
		written, err := v.bench.server.walBytes(ctx)
		if err != nil {
			return nil, 0, err
		}
		s[wal] = written / 1024
	}
	if v.sized {
		if s[growth], err = v.storedKiB(ctx); err != nil {
			return nil, 0, err
		}
	}
	if v.daemon == nil {
		return s, 0, nil
	}
	status := daemonStatus{Pid: v.daemon.Process.Pid}
	if v.target.status != nil {
		if status, err = v.target.status(v); err != nil {
			return nil, 0, err
		}
	}
	if v.target.ours {
		s[requests], s[queries], s[commits] = float64(status.Requests), float64(status.Queries), float64(status.Commits)
	}
	// The clock of clock_getcpuclockid(3): /proc counts only hundredths of a second.
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^status.Pid<<3|2), &used); err != nil {
		return nil, 0, fmt.Errorf("read the daemon's CPU time: %w", err)
	}
	s[cpu] = milliseconds(time.Duration(used.Nano()))
	return s, status.Pid, nil
}

func readMemory(pid int, s sample) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return err
	}
	for name, field := range map[metric]string{rss: "VmRSS:", peakRSS: "VmHWM:"} {
		var kib float64
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return fmt.Errorf("read the daemon's %s %w", field, err)
		}
		s[name] = kib / 1024
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
