package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

type checkReport struct {
	Name     namespace.Name `json:"name"`
	Problems []string       `json:"problems"`
}

func fsckCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "fsck [NS]",
		Short: "Check what is stored",
		Long: `Check every invariant of NS, or of all namespaces, and recount usage, in the present and
in every snapshot. It changes nothing, prints one line for each problem, and exits 0
only if there is none.`,
		Example:           "  fsmount fsck\n  fsmount fsck notes --json",
		Args:              takes("[NS]"),
		ValidArgsFunction: completeArgs(a.completeName),
		RunE: func(_ *cobra.Command, args []string) error {
			reports := []checkReport{}
			var rows [][]string
			err := a.eachNamespace(args, func(ctx context.Context, ns *namespace.Namespace) error {
				check := ns.Check
				if all {
					check = ns.CheckAll
				}
				problems, err := check(ctx)
				if err != nil {
					return err
				}
				reports = append(reports, checkReport{ns.Name(), append([]string{}, problems...)})
				for _, problem := range problems {
					rows = append(rows, []string{ns.Name().String(), problem})
				}
				return nil
			})
			if err != nil && len(reports) == 0 {
				return err
			}
			if len(rows) > 0 {
				err = errors.Join(err, errors.New("the stored data is damaged: copy out what can still be read, or restore a backup of the database"))
			}
			return errors.Join(err, a.report(reports, rows...))
		},
	}
	cmd.Flags().BoolVar(&all, "history", false, "check every retained moment too, each at the cost of the present")
	return cmd
}

func gcCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "gc [NS]",
		Short: "Delete stored data that nothing needs any more",
		Long: `Delete the rows and content that NS, or all namespaces, no longer need. Mounts do
this by themselves from time to time; it is safe beside them.`,
		Example:           "  fsmount gc\n  fsmount gc notes",
		Args:              takes("[NS]"),
		ValidArgsFunction: completeArgs(a.completeName),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.eachNamespace(args, func(ctx context.Context, ns *namespace.Namespace) error {
				return ns.Collect(ctx)
			})
		},
	}
}
