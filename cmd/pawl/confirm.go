package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/object"
)

func newConfirmCommand(g *globals) *cobra.Command {
	var o teardownOptions
	cmd := &cobra.Command{
		Use:   "confirm (KIND/NAME | --held [KIND])",
		Short: "Let teardowns go ahead that the limit holds back",
		Long: `Let teardowns go ahead that wait because more objects were deleted than --teardown-limit allows.
If the deletions were a mistake, see ` + "`pawl release --help`" + `. This needs no Temporal.`,
		Example: `  # See what it would do, and let it
  pawl plan --delete cluster/c-prod
  pawl confirm cluster/c-prod

  # List all that wait, and ask
  pawl confirm --held`,
		RunE: func(cmd *cobra.Command, args []string) error { return g.confirmTeardowns(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd)
	return cmd
}

func (g *globals) confirmTeardowns(ctx context.Context, args []string, o teardownOptions) error {
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	targets, err := g.findTeardowns(ctx, client, args, o)
	if len(targets) == 0 {
		return err
	}
	if asks := o.held && !o.yes; asks || o.dryRun {
		for _, target := range targets {
			fmt.Fprintln(g.stdout, target.ID(), "would be torn down")
		}
		if o.dryRun {
			return nil
		}
		if err := g.ask(ctx, fmt.Sprintf("Tear down these %d?", len(targets)), "--yes"); err != nil {
			return err
		}
	}
	var failures []error
	for _, target := range targets {
		switch obj, err := annotate(ctx, client, target, object.ConfirmTeardown); {
		case exitCodeOf(err) == exitNotFound:
			fmt.Fprintln(g.stdout, target.ID(), "has gone meanwhile")
		case err != nil:
			failures = append(failures, err)
		default:
			fmt.Fprintln(g.stdout, target.ID(), "confirmed")
			if hold, message := object.HoldOn(obj, target.Ref, false); hold != "" {
				fmt.Fprintln(g.stderr, message)
			}
		}
	}
	return errors.Join(failures...)
}
