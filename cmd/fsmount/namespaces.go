package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/internal/report"
	"github.com/fsmount/fsmount/namespace"
)

func namespacesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "namespaces",
		Short: "List namespaces",
		Long: `List namespaces with their saved usage, last change and present owner, and whether
the last owner ended without freeing the lease.`,
		Example:           "  fsmount namespaces\n  fsmount namespaces --prefix assistant --json",
		Args:              takes(),
		ValidArgsFunction: completeArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			prefix, err := a.prefix(cmd)
			if err != nil {
				return err
			}
			return a.withDB(func(ctx context.Context, db *namespace.DB) error {
				infos, err := list(ctx, db, prefix)
				if err != nil {
					return err
				}
				return a.reportNamespaces(infos)
			})
		},
	}
	cmd.Flags().String("prefix", "", "list only `P` and the names under it, by whole segments")
	return cmd
}

func (a *app) reportNamespaces(infos []namespace.Info) error {
	var rows [][]string
	for _, info := range infos {
		owner := cmp.Or(info.Owner, "-")
		if info.Unclean {
			owner += " (the last one ended uncleanly)"
		}
		rows = append(rows, []string{info.Name.String(), formatBytes(info.Usage.Bytes), formatCount(info.Usage.Files), formatTime(info.Changed), owner})
	}
	return a.report(report.Namespaces(infos), withHeader(rows, "NAME", "SIZE", "FILES", "CHANGED", "OWNER")...)
}
