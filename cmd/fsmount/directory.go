package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/internal/daemon"
	"github.com/fsmount/fsmount/internal/exit"
	"github.com/fsmount/fsmount/internal/supervise"
	"github.com/fsmount/fsmount/namespace"
)

// withFiles is withNamespace for a command that also works inside a workspace, through its directory.
func (a *app) withFiles(arg string, use func(ctx context.Context, ns *namespace.Namespace) error) error {
	if url, file := a.namedDatabase(); os.Getenv("FSMOUNT_ROOT") == "" || cmp.Or(url, file, a.workDir) != "" {
		return a.withNamespace(arg, use)
	}
	name, err := a.name(arg)
	if err != nil {
		return err
	}
	workspace, err := namespace.Attach()
	switch {
	case errors.Is(err, namespace.ErrNoWorkspace):
		return exit.Errorf(exit.Usage, "%v: mount it, or give --db", err)
	case err != nil:
		return err
	case workspace.Name() != name:
		return exit.Errorf(exit.Usage, "FSMOUNT_ROOT is the workspace %q, and no database is named: give --db to reach %q", workspace.Name(), name)
	}
	ctx, stop := interruptible()
	defer stop()
	return use(ctx, workspace.Namespace)
}

// runInFolder is `run` for a namespace in a plain folder, which has nothing to mount.
func (a *app) runInFolder(cmd *cobra.Command, c daemon.Config, job daemon.Job, folder string) (int, error) {
	for _, name := range []string{"dir", "read-only", "at", "snapshot", "owner", "allow-other"} {
		if cmd.Flags().Changed(name) {
			return 0, fmt.Errorf("--%s is unsupported in a plain folder: it needs a mount, from Postgres or SQLite", name)
		}
	}
	if err := job.SetLimits(); err != nil { // which also makes the folder
		return 0, err
	}
	a.warn(folder + " is a plain folder, so the command is not held to the quota")
	env := supervise.Environment(c.Database, namespace.StoredName(c.Namespace).String(), folder)
	return supervise.Run(context.Background(), job.Command, folder, env)
}
