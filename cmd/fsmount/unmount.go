package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/internal/daemon"
)

func unmountCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "unmount DIR",
		Aliases: []string{"umount"},
		Short:   "Save and unmount",
		Long: `Unmount DIR, and return once everything is saved and the lease is free.
It also clears a mount whose daemon has died, and makes writable again a directory
that a mount has left read-only. It needs no access to the database.`,
		Example:           "  fsmount unmount ./work",
		Args:              takes("DIR"),
		ValidArgsFunction: completeArgs(completeDir),
		RunE:              func(_ *cobra.Command, args []string) error { return daemon.Unmount(args[0], force, a.warn) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "detach even if it is in use, does not answer or cannot save")
	return cmd
}

func flushCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "flush [DIR]",
		Short: "Wait until a mount has saved everything",
		Long: `Return once everything written to the mount that holds DIR is in the database.
DIR defaults to FSMOUNT_ROOT. It exits 5 if the mount has lost its namespace, and
needs no access to the database.`,
		Example:           "  fsmount flush ./work",
		Args:              takes("[DIR]"),
		ValidArgsFunction: completeArgs(completeDir),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := dirOrRoot(args)
			if err != nil {
				return err
			}
			return daemon.Flush(dir)
		},
	}
}

// dirOrRoot returns a DIR argument, or else the workspace that this process is in.
func dirOrRoot(args []string) (string, error) {
	if dir := append(args, os.Getenv("FSMOUNT_ROOT"))[0]; dir != "" {
		return dir, nil
	}
	return "", usagef("DIR is missing")
}
