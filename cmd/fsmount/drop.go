package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

type dropReport struct {
	Name namespace.Name `json:"name"`
	// Forks still hold content that came from it.
	Forks []namespace.Name `json:"forks,omitempty"`
}

// dropping is one use of the drop command.
type dropping struct {
	*app
	yes, force, dryRun bool
	done               []dropReport
}

func dropCommand(a *app) *cobra.Command {
	d := dropping{app: a, done: []dropReport{}}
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
	case len(args) > 0:
		err = d.eachNamespace(args, d.drop)
	default:
		err = d.eachUnder(prefix, d.drop)
	}
	if err != nil && len(d.done) == 0 {
		return err
	}
	if !d.dryRun {
		err = errors.Join(err, d.discardJournals())
	}
	var rows [][]string
	if d.dryRun || len(args) == 0 {
		for _, report := range d.done {
			rows = append(rows, []string{report.Name.String()})
		}
	}
	return errors.Join(err, d.report(d.done, rows...))
}

func (d *dropping) drop(ctx context.Context, ns *namespace.Namespace) (err error) {
	var forks []namespace.Name
	if d.dryRun {
		_, err = ns.Info(ctx)
	} else {
		forks, err = ns.Drop(ctx, d.force)
	}
	if errors.Is(err, namespace.ErrOwned) && !d.force {
		return fmt.Errorf("%w: unmount it first, or use --force", err)
	}
	if err != nil {
		return err
	}
	for _, fork := range forks {
		d.warn(fmt.Sprintf("%s is gone, but %s, related to it by a fork, still holds the content that they shared", ns.Name(), fork))
	}
	d.done = append(d.done, dropReport{ns.Name(), forks})
	return nil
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
