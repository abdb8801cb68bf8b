package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

func newCancelCommand(g *globals) *cobra.Command {
	var o bulkOptions
	cmd := &cobra.Command{
		Use:   "cancel (KIND/NAME | [KIND] SELECTOR)",
		Short: "Stop an object's run, and keep it stopped",
		Long: `Stop an object's run once its calls in flight have ended. Nothing is undone. The object shows
Ready=False with the reason Cancelled, and stays stopped until its spec changes, it is deleted, or it is replayed.

With --state, --reason, --tenant, -l or --all it lists the selected objects, asks, and cancels them all.`,
		Example: `  # Stop retrying while the git host is being repaired, then go on
  pawl cancel cluster/c-prod
  pawl replay cluster/c-prod

  # The same for every Cluster that waits for a git host
  pawl cancel clusters --reason GitHostUnavailable
  pawl replay clusters --state cancelled`,
		Args:              o.oneOrMany,
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.cancel(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd, time.Minute)
	return cmd
}

func (g *globals) cancel(ctx context.Context, args []string, o bulkOptions) error {
	if o.selects {
		cancel := bulkAction{verb: "Cancel", done: "cancelled", goal: status.StateCancelled, annotate: object.Cancel}
		return g.actOnMany(ctx, args, o, cancel)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return err
	}
	kubeClient, err := g.kubeClient()
	if err != nil {
		return err
	}
	// The cancellation is stored first, so that it holds even if Temporal or Pawl is down.
	if _, err := annotate(ctx, kubeClient, step.Target{Ref: ref}, object.Cancel); err != nil {
		return err
	}
	const stored = "%w. The cancellation is stored, and holds from now on"
	i, err := g.newInspector(ctx, ref, o.followOptions)
	if err != nil {
		return fmt.Errorf(stored, err)
	}
	defer i.temporal.Close()
	d, err := i.awaitSettled(ctx, func(description) {})
	if err != nil {
		return fmt.Errorf(stored, err)
	}
	if d.Reason != string(object.Cancelled) {
		return fail(exitNo, "%s was changed, replayed or deleted meanwhile, which ended the cancellation", ref)
	}
	return o.output.print(g.stdout, d, ref.ID()+" cancelled\n")
}
