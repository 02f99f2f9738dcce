package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

func watchCommand(a *app) *cobra.Command {
	since := int64(namespace.FromNow)
	cmd := a.fileCommand(&cobra.Command{
		Use:   "watch NS",
		Short: "Print changes as they are committed",
		Long: `Print a line for each path that any writer adds, changes or removes, until interrupted.
Each starts with a cursor: give the last one that you handled to --since, and nothing is missed.`,
		Example: "  fsmount watch notes\n  fsmount watch notes --since 41 --json",
	}, nil, func(c fileCall) error {
		changes, err := c.ns.Watch(c.ctx, since)
		if err != nil {
			return err
		}
		for change, err := range changes {
			if err == nil {
				err = a.report(change, []string{fmt.Sprintf("%d %s %s%s", change.Cursor, change.Op, change.Path, kindMarks[change.Kind])})
			}
			if err != nil && c.ctx.Err() == nil { // a signal is the usual way to end
				return err
			}
		}
		return nil
	})
	parsedFlag(cmd.Flags(), &since, "since", parseNumber, "start after this `CURSOR`, or with 0, from all that exists")
	return cmd
}
