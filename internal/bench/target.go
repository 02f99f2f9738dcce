//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A target is a kind of file system. Any function but barrier may be nil.
type target struct {
	name         string
	ours         bool // it is fsmount
	juicefs      bool
	usesPostgres bool
	shared       bool // it is fsmount with --shared, beside two more such mounts
	// format prepares an empty database.
	format func(context.Context, *volume) error
	// daemon is the command that serves the mount in the foreground.
	daemon func(*volume) []string
	// status asks the daemon about itself.
	status func(*volume) (daemonStatus, error)
	// barrier makes everything written so far durable.
	barrier func(*volume) error
	// uploading reports whether local state still holds the only copy of some data.
	uploading func(*volume) bool
}

type daemonStatus struct{ Pid, Requests, Queries, Commits, Namespaces int }

func allTargets() []target {
	return []target{
		{name: "disk", barrier: syncBacking},
		{name: "bindfs", barrier: syncBacking, daemon: func(v *volume) []string {
			return []string{"bindfs", "-f", "--no-allow-other", v.backing(), v.root()}
		}},
		fsmountTarget("postgres", true),
		fsmountTarget("sqlite", false),
		sharedTarget(),
		juicefsTarget("juicefs"),
		// Its barrier does not wait for the upload to Postgres, which is in its favour.
		juicefsTarget("juicefs-tuned", "--writeback", "-o", "writeback_cache", "--readdir-cache",
			"--attr-cache=1h", "--entry-cache=1h", "--dir-entry-cache=1h", "--negative-entry-cache=1h", "--open-cache=1h"),
	}
}

func selectTargets(opt options) ([]target, error) {
	all := allTargets()
	for _, name := range opt.targets {
		i := slices.IndexFunc(all, func(t target) bool { return t.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no target is called %q: see --help", name)
		}
		if all[i].juicefs && opt.juicefs == "" {
			return nil, errors.New("set JUICEFS to the path of a JuiceFS binary")
		}
	}
	return slices.DeleteFunc(all, func(t target) bool {
		if len(opt.targets) == 0 {
			return t.shared || t.juicefs && opt.juicefs == ""
		}
		return !slices.Contains(opt.targets, t.name)
	}), nil
}

func fsmountTarget(name string, usesPostgres bool) target {
	return target{
		name: name, ours: true, usesPostgres: usesPostgres,
		daemon: func(v *volume) []string {
			what := v.namespace()
			if v.all {
				what = "--all"
			}
			return append([]string{v.bench.fsmount, "mount", what, v.mountPoint(), "--db", v.fsmountDB(), "--state-dir", v.state(),
				"--max-bytes=64GiB", "--max-file-bytes=16GiB", "--max-files=2000000"}, v.bench.mountFlags...)
		},
		status: func(v *volume) (status daemonStatus, err error) {
			buf := make([]byte, 64<<10)
			n, err := unix.Getxattr(v.mountPoint(), "system.fsmount.status", buf)
			if err != nil {
				return status, fmt.Errorf("read the mount's status: %w", err)
			}
			err = json.Unmarshal(buf[:n], &status)
			return status, err
		},
		barrier: syncRoot,
	}
}

func sharedTarget() target {
	t := fsmountTarget("shared", true)
	alone := t.daemon
	t.shared, t.daemon = true, func(v *volume) []string { return append(alone(v), "--shared") }
	return t
}

// juicefsTarget keeps both metadata and data in Postgres.
func juicefsTarget(name string, flags ...string) target {
	return target{
		name: name, juicefs: true, usesPostgres: true,
		format: func(ctx context.Context, v *volume) error {
			_, bucket, _ := strings.Cut(v.url, "://")
			_, err := output(ctx, v.bench.juicefs, "format", "--no-agent", "--storage=postgres", "--bucket="+bucket, v.url, "bench")
			return err
		},
		daemon: func(v *volume) []string {
			return slices.Concat([]string{v.bench.juicefs, "mount", "--no-usage-report", "--no-agent", "--no-syslog",
				"--metrics=127.0.0.1:0", "--backup-meta=0", "--cache-dir=" + v.state()}, flags, []string{v.url, v.root()})
		},
		// The process that was started only supervises the one that serves.
		status: func(v *volume) (status daemonStatus, err error) {
			config, err := output(context.Background(), "cat", filepath.Join(v.root(), ".config"))
			if err == nil {
				err = json.Unmarshal([]byte(config), &status)
			}
			return status, err
		},
		barrier: syncRoot, // JuiceFS has already flushed each file as it was closed
		uploading: func(v *volume) (found bool) {
			_ = filepath.WalkDir(v.state(), func(path string, entry fs.DirEntry, err error) error {
				found = found || err == nil && !entry.IsDir() && strings.Contains(path, "/rawstaging/")
				return nil // files vanish as they are uploaded
			})
			return found
		},
	}
}

func syncRoot(v *volume) error    { return withFolder(v.root(), unix.Fsync) }
func syncBacking(v *volume) error { return withFolder(v.backing(), unix.Syncfs) }

func withFolder(path string, call func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(call(fd), unix.Close(fd))
	}
	if err != nil {
		return &os.PathError{Op: "sync", Path: path, Err: err}
	}
	return nil
}
