package supervise

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/internal/exit"
)

// The statuses that shells give.
const (
	notExecutable = 126
	notFound      = 127
	bySignal      = 128
)

var forwarded = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// Run runs a command in dir with this process's standard streams, passes signals
// on to it, and returns its exit status, or 128+n if signal n ended it. Once ctx
// is done it stops the command and its descendants. This process must not be the
// one that serves dir: starting a program there would wait for itself.
func Run(ctx context.Context, argv []string, dir string, env []string) (int, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = endWithParent()
	runtime.LockOSThread() // so that the starting thread outlives the child
	defer runtime.UnlockOSThread()

	signals := make(chan os.Signal, len(forwarded))
	defer signal.Stop(signals)
	for _, s := range forwarded {
		// What is ignored, as under nohup, stays ignored in the child only if it is not caught.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	if err := cmd.Start(); err != nil {
		return 0, cannotStart(argv[0], err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the status is read below
	}()
	for stopping := ctx.Done(); ; {
		select {
		case s := <-signals:
			if !fromKeyboard(s, cmd.Process.Pid) {
				_ = cmd.Process.Signal(s) // it may have just exited
			}
		case <-stopping:
			stopFamily(cmd.Process, exited)
			stopping = nil
		case <-exited:
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return bySignal + int(status.Signal()), nil
			}
			return status.ExitStatus(), nil
		}
	}
}

func cannotStart(program string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return exit.Errorf(notFound, "%s: command not found (a relative path starts in the workspace)", program)
	}
	return exit.Errorf(notExecutable, "cannot run %s: %v", program, errors.Unwrap(err))
}

// fromKeyboard reports whether the terminal has presumably sent s to the child
// as well. Many programs take a second Ctrl-C as an order to quit at once.
func fromKeyboard(s os.Signal, child int) bool {
	if s != syscall.SIGINT && s != syscall.SIGQUIT {
		return false
	}
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(child)
	return err == nil && foreground == unix.Getpgrp() && foreground == group
}
