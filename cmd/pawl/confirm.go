package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	objects, err := g.findTeardowns(ctx, client, args, o)
	if len(objects) == 0 {
		return err
	}
	refs := sortedRefs(objects)
	if asks := o.held && !o.yes; asks || o.dryRun {
		for _, ref := range refs {
			fmt.Fprintln(g.stdout, ref.ID(), "would be torn down")
		}
		if o.dryRun {
			return nil
		}
		if err := g.ask(ctx, fmt.Sprintf("Tear down these %d?", len(refs)), "--yes"); err != nil {
			return err
		}
	}
	var failures []error
	for _, ref := range refs {
		// A namesake that has replaced it would be exempt from the limit for good.
		confirm := func(obj metav1.Object) {
			if obj.GetUID() == objects[ref].GetUID() {
				object.ConfirmTeardown(obj)
			}
		}
		if err := annotate(ctx, client, ref, confirm); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Fprintln(g.stdout, ref.ID(), "confirmed")
		}
	}
	return errors.Join(failures...)
}
