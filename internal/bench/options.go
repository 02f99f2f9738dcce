//go:build linux

package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/spf13/pflag"
)

const usage = `Usage: scripts/bench [flags]

  scripts/bench                                   every target, the core workloads
  scripts/bench -t postgres -w untar,append -n 1  a quick look while tuning
  scripts/bench --rtt 2ms --scale 0.3             across a network
  scripts/bench -w jobs                           git, npm, go, make, rg, cp, fio
  scripts/bench -t postgres,sqlite -w api         the file API beside bare SQL
  scripts/bench -t postgres,sqlite -w 'tool-*'    MCP tools beside the file API
  scripts/bench -t postgres,sqlite -w http        fsmount serve beside the file API
  scripts/bench -t postgres -w scenarios -n 1     memory, WAL, one core
  scripts/bench -t postgres,sqlite -w hosts -n 1  1,000 namespaces, 100 sidecars
  scripts/bench -t postgres,sqlite -w sweep -n 1  every call, on eight shapes of data
  scripts/bench -t shared,juicefs -w core,team    three mounts, one busy or all

JUICEFS names a JuiceFS binary, and adds its two targets. The file systems and
Postgres live under TMPDIR, which should be on the disk to be measured.

`

type options struct {
	targets, workloads []string
	rounds             int
	scale              float64
	seed               uint64
	rtt                time.Duration
	count, list        bool
	postgres           string
	fsmount, juicefs   string
	mountFlags         []string
	json, chart        string
}

func parseFlags() options {
	opt := options{juicefs: os.Getenv("JUICEFS")}
	pflag.StringSliceVarP(&opt.targets, "targets", "t", nil, "any of disk, bindfs, postgres, sqlite, shared, juicefs, juicefs-tuned (default all but shared)")
	pflag.StringSliceVarP(&opt.workloads, "workloads", "w", []string{coreSet}, "workloads, patterns such as 'git-*', or sets: core, jobs, scenarios, history, aged, archive, hosts, team, api, http, sweep")
	pflag.BoolVar(&opt.list, "list", false, "list the workloads")
	pflag.IntVarP(&opt.rounds, "rounds", "n", 3, "rounds to take the median of")
	pflag.Float64VarP(&opt.scale, "scale", "s", 1, "amount of work, such as 0.3 or 10")
	pflag.Uint64Var(&opt.seed, "seed", 1, "chooses the input files, data and offsets")
	pflag.DurationVar(&opt.rtt, "rtt", 0, "add this to each round trip to Postgres, such as 2ms")
	pflag.BoolVar(&opt.count, "count", false, "count SQL round trips, through a relay that costs some time (implied by --rtt)")
	pflag.StringVar(&opt.postgres, "postgres", "", "superuser's `URL` of an otherwise idle server (default a throw-away one)")
	pflag.StringVar(&opt.fsmount, "fsmount", os.Getenv("FSMOUNT"), "`binary` to measure, or set FSMOUNT (default one built from this tree)")
	pflag.StringArrayVar(&opt.mountFlags, "mount-flag", nil, "a further `flag` for fsmount mount, as in --mount-flag=--sync=close")
	pflag.StringVar(&opt.json, "json", "", "also write every sample to this `file`")
	pflag.StringVar(&opt.chart, "chart", "", "also draw the lead over JuiceFS in this SVG `file`")
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, pflag.CommandLine.FlagUsages()) }
	pflag.Parse()
	if pflag.NArg() > 0 {
		log.Fatalf("bench: unexpected argument %q: separate names with commas, or see --help", pflag.Arg(0))
	}
	if opt.rounds < 1 || !(opt.scale > 0) || opt.rtt < 0 {
		log.Fatal("bench: --rounds and --scale must be positive, and --rtt not negative")
	}
	return opt
}

// scaled is n at this run's scale, and at least 1.
func (o options) scaled(n int) int { return max(1, int(math.Round(float64(n)*o.scale))) }
