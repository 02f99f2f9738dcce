package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/store"
)

// version can be set when building, with -ldflags "-X main.version=v1.2.3".
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Example:           "  fsmount version --json",
		Args:              takes(),
		ValidArgsFunction: completeArgs(),
		RunE: func(*cobra.Command, []string) error {
			return a.report(
				map[string]any{"version": buildVersion(), "go": runtime.Version(), "format": store.Format},
				[]string{"fsmount version " + buildVersion()})
		},
	}
}
