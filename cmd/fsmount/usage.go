package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// usageReport is what a namespace holds and may hold.
type usageReport struct {
	quota.Usage
	quota.Limits
}

func usageCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "usage NS",
		Short:             "Show what a namespace holds, against its limits",
		Long:              "Show what NS holds, against its limits. It counts what a live mount has not yet saved.",
		Example:           "  fsmount usage notes\n  fsmount usage notes --json | jq '.maxBytes - .bytes'",
		Args:              takes("NS"),
		ValidArgsFunction: completeArgs(a.completeName),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.withNamespace(args[0], func(ctx context.Context, ns *namespace.Namespace) error {
				info, err := ns.Info(ctx)
				if err != nil {
					return err
				}
				used, limits := info.Usage, info.Limits
				return a.report(usageReport{used, limits},
					[]string{"", "USED", "LIMIT"},
					[]string{"bytes", formatBytes(used.Bytes), formatBytes(limits.MaxBytes)},
					[]string{"files", formatCount(used.Files), formatCount(limits.MaxFiles)},
					[]string{"directories", formatCount(used.Dirs), formatCount(limits.MaxFiles)},
					[]string{"one file", "-", formatBytes(limits.MaxFileBytes)})
			})
		},
	}
}

func limitsCommand(a *app) *cobra.Command {
	var flags limitFlags
	cmd := &cobra.Command{
		Use:   "limits NS",
		Short: "Show or set a namespace's limits",
		Long: `Show the limits of NS, after setting those that are given. Setting creates NS if it
is new, and reaches a live mount. A namespace over a lowered limit loses nothing.`,
		Example:           "  fsmount limits notes\n  fsmount limits notes --max-bytes 2GiB\n  fsmount limits build --preset dev --max-files 1000000",
		Args:              takes("NS"),
		ValidArgsFunction: completeArgs(a.completeName),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.withNamespace(args[0], func(ctx context.Context, ns *namespace.Namespace) (err error) {
				var info namespace.Info
				if wanted := flags.limits(); wanted == (quota.Limits{}) {
					info, err = ns.Info(ctx)
				} else {
					info, err = ns.SetLimits(ctx, wanted)
				}
				if err != nil {
					return err
				}
				l := info.Limits
				return a.report(l,
					[]string{string(quota.MaxBytes), formatCount(l.MaxBytes), formatBytes(l.MaxBytes)},
					[]string{string(quota.MaxFileBytes), formatCount(l.MaxFileBytes), formatBytes(l.MaxFileBytes)},
					[]string{string(quota.MaxFiles), formatCount(l.MaxFiles)})
			})
		},
	}
	flags.add(cmd)
	return cmd
}
