package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

var completeDir = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

// completeArgs completes each argument with the function in its position.
func completeArgs(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, typed)
	}
}

// completeName offers the namespaces in the database, or nothing if it cannot be asked.
func (a *app) completeName(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	_ = a.eachNamespace(nil, func(_ context.Context, ns *namespace.Namespace) error {
		if strings.HasPrefix(ns.Name().String(), typed) {
			names = append(names, ns.Name().String())
		}
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
