//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

//go:embed workloads.py
var pythonWorkloads []byte

// A bench is what all targets share in one run.
type bench struct {
	options
	dir    string   // holds everything that the run makes
	env    []string // of the workloads' commands
	server *server  // nil if no target uses Postgres
	tree   string   // describes the input tree, if there is one
}

func (b *bench) path(parts ...string) string { return filepath.Join(b.dir, filepath.Join(parts...)) }

func (b *bench) prepare(ctx context.Context, targets []target, workloads []workload) (err error) {
	if b.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	if b.fsmount == "" && slices.ContainsFunc(targets, func(t target) bool { return t.ours }) {
		b.fsmount = b.path("fsmount")
		if _, err := output(ctx, "env", "CGO_ENABLED=0", "go", "build", "-o", b.fsmount, "github.com/fsmount/fsmount/cmd/fsmount"); err != nil {
			return err
		}
	}
	if err := b.prepareShell(ctx); err != nil {
		return err
	}
	if err := b.makeInputs(ctx, workloads); err != nil {
		return err
	}
	if slices.ContainsFunc(targets, func(t target) bool { return t.usesPostgres }) {
		b.server, err = startServer(ctx, b.postgres, b.rtt)
	}
	return err
}

func (b *bench) close() error {
	var err error
	if b.server != nil {
		err = b.server.close()
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

// prepareShell sets up the commands' environment, free of the user's settings.
func (b *bench) prepareShell(ctx context.Context) error {
	// python3 may be a version manager's script, whose start-up would be timed.
	python, err := output(ctx, "python3", "-c", "import sys; print(sys.executable)")
	if err != nil {
		return err
	}
	b.env = append(os.Environ(),
		"IN="+b.path("in"), "LOCAL="+b.path("local"), "PYTHON="+python, "PYTHON_WORKLOADS="+b.path("workloads.py"),
		fmt.Sprint("SCALE=", b.scale), fmt.Sprint("SEED=", b.seed), "LC_ALL=C", "RIPGREP_CONFIG_PATH=", "MAKEFLAGS=",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+b.path("gitconfig"),
		"npm_config_cache="+b.path("local", "npm"), "npm_config_offline=true", "npm_config_update_notifier=false",
		"npm_config_audit=false", "npm_config_fund=false", "npm_config_ignore_scripts=true")
	const gitconfig = "[user]\nname = bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
	return errors.Join(
		os.Mkdir(b.path("in"), 0o755),
		os.WriteFile(b.path("workloads.py"), pythonWorkloads, 0o644),
		os.WriteFile(b.path("gitconfig"), []byte(gitconfig), 0o644))
}

// shell runs a script in a folder and returns what it printed. The script may
// use $IN (the inputs), $LOCAL (a folder on disk, empty for each file system),
// and py NAME for a function of workloads.py.
func (b *bench) shell(ctx context.Context, dir, script string) (string, error) {
	// The shell changes directory itself: a child that waits for the mount
	// before its exec could stall this process, and with it the relay.
	const prelude = `py() { "$PYTHON" -IS "$PYTHON_WORKLOADS" "$@"; }; cd "$0"; `
	cmd := command(ctx, "bash", "-euo", "pipefail", "-c", prelude+script, dir)
	cmd.Env = b.env
	return capture(cmd, script)
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	return capture(command(ctx, program, args...), filepath.Base(program))
}

// command makes a command whose children, too, are killed when ctx ends.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func capture(cmd *exec.Cmd, label string) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s%s", label, err, tail(out), tail(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}

func tail(text []byte) []byte { return text[max(0, len(text)-2000):] }
