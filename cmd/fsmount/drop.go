package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

// dropping is one use of the drop command.
type dropping struct {
	*app
	yes, force, dryRun bool
}

func dropCommand(a *app) *cobra.Command {
	d := dropping{app: a}
	cmd := &cobra.Command{
		Use:   "drop (NS | --prefix P) --yes",
		Short: "Delete a namespace for good",
		Long: `Delete NS, or every namespace under P, with its history. This cannot be undone.
A namespace that a writer has mounted is refused, unless --force is given.`,
		Example:           "  fsmount drop scratch --yes\n  fsmount drop --prefix 'assistant/{user_id}' --user-id 42 --dry-run",
		Args:              takes("[NS]"),
		ValidArgsFunction: completeArgs(a.completeName),
		RunE:              d.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&d.yes, "yes", false, "confirm the deletion")
	flags.BoolVar(&d.force, "force", false, "delete it even while it is mounted")
	flags.BoolVar(&d.dryRun, "dry-run", false, "only list what would be deleted")
	flags.String("prefix", "", "delete `P` and the names under it, by whole segments")
	return cmd
}

func (d *dropping) run(cmd *cobra.Command, args []string) error {
	prefix, err := d.prefix(cmd)
	switch {
	case err != nil:
		return err
	case cmd.Flag("prefix").Changed == (len(args) > 0):
		return usagef("give either NS or --prefix")
	case !d.yes && !d.dryRun:
		return usagef("dropping cannot be undone: confirm with --yes, or see what would go with --dry-run")
	}
	var done []namespace.Dropped
	if len(args) > 0 {
		done, err = d.dropOne(args[0])
	} else {
		done, err = d.dropUnder(prefix)
	}
	if !d.force {
		err = withCure(err, namespace.ErrOwned, "unmount it first, or use --force")
	}
	if err != nil && len(done) == 0 {
		return err
	}
	if !d.dryRun {
		err = errors.Join(err, d.discardJournals())
	}
	var rows [][]string
	for _, gone := range done {
		d.warnOfForks(gone)
		if d.dryRun || len(args) == 0 {
			rows = append(rows, []string{gone.Name.String()})
		}
	}
	return errors.Join(err, d.report(append([]namespace.Dropped{}, done...), rows...))
}

func (d *dropping) dropOne(arg string) (done []namespace.Dropped, err error) {
	err = d.withNamespace(arg, func(ctx context.Context, ns *namespace.Namespace) (err error) {
		gone := namespace.Dropped{Name: ns.Name()}
		if d.dryRun {
			_, err = ns.Info(ctx)
		} else {
			gone.Forks, err = ns.Drop(ctx, d.force)
		}
		if err == nil {
			done = append(done, gone)
		}
		return err
	})
	return done, err
}

func (d *dropping) dropUnder(prefix namespace.Prefix) (done []namespace.Dropped, err error) {
	err = d.withDB(func(ctx context.Context, db *namespace.DB) error {
		infos, err := list(ctx, db, prefix)
		var names []namespace.Name
		for _, info := range infos {
			names, done = append(names, info.Name), append(done, namespace.Dropped{Name: info.Name})
		}
		if d.dryRun {
			return err
		}
		var failures error
		done, failures = db.DropAll(ctx, names, d.force)
		return errors.Join(err, failures)
	})
	return done, err
}

func (d *dropping) warnOfForks(gone namespace.Dropped) {
	if len(gone.Forks) == 0 {
		return
	}
	// A template can have thousands of forks, each related to all the others.
	const mostNamed = 20
	var names []string
	for _, fork := range gone.Forks[:min(len(gone.Forks), mostNamed)] {
		names = append(names, fork.String())
	}
	if more := len(gone.Forks) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more, which --json lists", more))
	}
	d.warn(fmt.Sprintf("%s is gone, but content that it shared through a fork is still held by %s", gone.Name, strings.Join(names, ", ")))
}

// discardJournals deletes what this host still holds of the dropped namespaces.
func (d *dropping) discardJournals() error {
	stateDir, err := d.stateFolder()
	if err != nil {
		return err
	}
	if journals, err := namespace.Journals(stateDir); err != nil || len(journals) == 0 {
		return err
	}
	return d.withDB(func(ctx context.Context, db *namespace.DB) error { return db.DiscardDropped(ctx, stateDir) })
}
