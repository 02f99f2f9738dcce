//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/bench/relay"
	"github.com/fsmount/fsmount/internal/pgtest"
)

// patience bounds a mount, an unmount and an upload.
const patience = 5 * time.Minute

// conditions are the hardships that a volume runs under.
type conditions struct {
	oneCore    bool // the daemon is pinned to one core
	uploadRate int  // bytes a second that Postgres takes; 0 for no limit
	pooled     bool // Postgres is behind PgBouncer
	team       bool // two more mounts show the same files, as ../1/mnt and ../2/mnt
	all        bool // the daemon mounts all namespaces
}

// A volume is one file system of a target, from empty to deleted.
type volume struct {
	bench  *bench
	target target
	conditions
	sized bool // its database's growth is measured
	// sidecar tells apart the mounts that share another volume's database.
	sidecar string
	peers   []*volume

	database *pgtest.Database
	stopPool func() error
	relay    *relay.Relay
	url      string // how the daemon reaches the database

	daemon *exec.Cmd // nil while not mounted
	exited chan struct{}

	done      map[string]bool // the workloads that have run here
	unchecked []workload      // those whose contents are still to be checked
}

func (v *volume) backing() string { return v.bench.path("volume", "backing") }
func (v *volume) state() string   { return v.bench.path("volume", v.sidecar, "state") }
func (v *volume) log() string     { return v.bench.path("volume", v.sidecar, "log") }

func (v *volume) namespace() string {
	if v.target.shared {
		return "bench"
	}
	return "bench" + v.sidecar
}

// root is where the workloads run.
func (v *volume) root() string {
	if v.all {
		return filepath.Join(v.mountPoint(), v.namespace())
	}
	return v.mountPoint()
}

func (v *volume) mountPoint() string {
	if v.target.daemon == nil {
		return v.backing()
	}
	return v.bench.path("volume", v.sidecar, "mnt")
}

// fsmountDB is the URL of an fsmount target's database.
func (v *volume) fsmountDB() string {
	if v.target.usesPostgres {
		return v.url
	}
	return "sqlite:" + v.bench.path("volume", "backing", "fsmount.db")
}

// create makes the volume and mounts it. Call destroy even after an error.
func (v *volume) create(ctx context.Context) error {
	v.done = map[string]bool{}
	for _, dir := range []string{v.backing(), v.mountPoint(), v.bench.path("local")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if v.target.usesPostgres {
		if err := v.createDatabase(ctx); err != nil {
			return err
		}
	}
	if v.target.format != nil {
		if err := v.target.format(ctx, v); err != nil {
			return err
		}
	}
	for i := 1; i <= 2 && (v.team || v.target.shared); i++ {
		peer := &volume{bench: v.bench, target: v.target, url: v.url, sidecar: strconv.Itoa(i)}
		v.peers = append(v.peers, peer)
		if err := errors.Join(os.MkdirAll(peer.mountPoint(), 0o755), peer.mount(ctx)); err != nil {
			return err
		}
	}
	return v.mount(ctx)
}

func (v *volume) createDatabase(ctx context.Context) (err error) {
	server := v.bench.server
	if v.database, err = pgtest.NewDatabase(server.url); err != nil {
		return err
	}
	v.url = v.database.URL
	if v.pooled {
		if v.url, v.stopPool, err = pgtest.StartBouncer(v.url, 20); err != nil {
			return err
		}
	}
	if v.bench.count || v.bench.rtt > 0 || v.uploadRate > 0 {
		if v.relay, err = relay.Start(v.url); err != nil {
			return err
		}
		v.relay.SetDelay(server.delay)
		v.relay.SetRate(v.uploadRate)
		v.url = v.relay.URL
	}
	// No target inherits a checkpoint that another has made due.
	_, err = server.conn.Exec(ctx, "CHECKPOINT")
	return err
}

func (v *volume) destroy() error {
	err := v.unmount()
	for _, peer := range v.peers {
		err = errors.Join(err, peer.unmount())
	}
	if v.relay != nil {
		err = errors.Join(err, v.relay.Close())
	}
	if v.stopPool != nil {
		err = errors.Join(err, v.stopPool())
	}
	if v.database != nil {
		err = errors.Join(err, v.database.Drop())
	}
	return errors.Join(err, os.RemoveAll(v.bench.path("volume")), os.RemoveAll(v.bench.path("local")))
}

// mount starts the daemon and returns once statfs answers from it.
func (v *volume) mount(ctx context.Context) error {
	if v.target.daemon == nil {
		return nil
	}
	argv := v.target.daemon(v)
	if v.oneCore {
		argv = append([]string{"taskset", "--cpu-list", strconv.Itoa(firstCore())}, argv...)
	}
	log, err := os.Create(v.log())
	if err != nil {
		return err
	}
	defer log.Close()
	// Not bound to ctx: unmount ends it in good order.
	daemon, exited := command(context.Background(), argv[0], argv[1:]...), make(chan struct{})
	daemon.Stdout, daemon.Stderr = log, log
	if err := daemon.Start(); err != nil {
		return err
	}
	v.daemon, v.exited = daemon, exited
	go func() {
		_ = daemon.Wait() // unmount reads the status
		close(exited)
	}()
	err = v.await(ctx, 200*time.Microsecond, func() bool {
		var stat unix.Statfs_t
		return unix.Statfs(v.mountPoint(), &stat) == nil && stat.Type == unix.FUSE_SUPER_MAGIC
	})
	if err == nil && v.all {
		err = os.MkdirAll(v.root(), 0o755)
	}
	return err
}

// unmount stops the daemon and deletes its local state.
func (v *volume) unmount() error {
	if v.daemon == nil {
		return nil
	}
	daemon := v.daemon
	v.daemon = nil
	// A mount may be busy for a moment, as when JuiceFS probes its own.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var refused error
	err := v.await(ctx, 50*time.Millisecond, func() bool {
		_, refused = output(context.Background(), "fusermount3", "-u", v.mountPoint())
		return refused == nil
	})
	if err = errors.Join(err, refused); err != nil {
		_, _ = output(context.Background(), "fusermount3", "-uz", v.mountPoint()) // fails if it never was mounted
		_ = daemon.Process.Signal(syscall.SIGTERM)                                // fails if it has exited
	}
	select {
	case <-v.exited:
	case <-time.After(patience):
		err = errors.Join(err, daemon.Cancel())
		<-v.exited
	}
	// Only fsmount's status counts: bindfs fails if a close races the unmount.
	if v.target.ours && !daemon.ProcessState.Success() {
		err = errors.Join(err, fmt.Errorf("fsmount: %v", daemon.ProcessState))
	}
	if err != nil {
		log, _ := os.ReadFile(v.log())
		return fmt.Errorf("%w\n%s", err, tail(log))
	}
	return os.RemoveAll(v.state())
}

// await polls a condition for as long as the daemon runs.
func (v *volume) await(ctx context.Context, interval time.Duration, ready func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pause := unix.NsecToTimespec(int64(interval))
	for !ready() {
		select {
		case <-v.exited:
			return errors.New("the daemon exited")
		case <-ctx.Done():
			return ctx.Err()
		default:
			_ = unix.Nanosleep(&pause, nil) // finer than Go's timers; waking early is harmless
		}
	}
	return nil
}

// firstCore is the lowest core that this process may run on.
func firstCore() (core int) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) == nil {
		for !allowed.IsSet(core) {
			core++
		}
	}
	return core
}
