package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// confirmation is what `pawl confirm` would allow for one object.
type confirmation struct {
	step.Target
	// teardown is set if the object is being deleted, and so may wait for the limit.
	teardown bool
	held     []v1alpha1.HeldAction
}

func newConfirmCommand(g *globals) *cobra.Command {
	var o teardownOptions
	cmd := &cobra.Command{
		Use:   "confirm (KIND/NAME | --held [KIND])",
		Short: "Let a teardown or a deletion go ahead that is held back",
		Long: `Allow what Pawl holds back: a teardown beyond --teardown-limit, or an action in the object's status.held,
such as the deletion of a volume claim. This needs no Temporal.
If the deletions were a mistake, see ` + "`pawl restore --help`.",
		Example: `  # See what the teardown would do, and allow it
  pawl plan --delete cluster/c-prod
  pawl confirm cluster/c-prod

  # List everything that is held back, and ask
  pawl confirm --held`,
		RunE: func(cmd *cobra.Command, args []string) error { return g.confirm(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd)
	return cmd
}

func (g *globals) confirm(ctx context.Context, args []string, o teardownOptions) error {
	waiting, err := g.findConfirmations(ctx, args, o)
	if len(waiting) == 0 {
		return err
	}
	if o.held && !o.yes || o.dryRun {
		for _, c := range waiting {
			if len(c.held) == 0 {
				fmt.Fprintln(g.stdout, c.ID(), "would be torn down")
			}
			for _, action := range c.held {
				fmt.Fprintln(g.stdout, c.ID(), "would go ahead:", action.Message)
			}
		}
		if o.dryRun {
			return nil
		}
		if err := g.ask(ctx, fmt.Sprintf("Let these %d go ahead?", len(waiting)), "--yes"); err != nil {
			return err
		}
	}
	var failures []error
	for _, c := range waiting {
		failures = append(failures, g.confirmOne(ctx, o.kube, c))
	}
	return errors.Join(failures...)
}

// confirmOne confirms only what was listed, and no action that was held back later.
func (g *globals) confirmOne(ctx context.Context, client *kube.Client, c confirmation) error {
	obj, err := annotate(ctx, client, c.Target, func(obj metav1.Object) {
		if c.teardown {
			object.ConfirmTeardown(obj)
		}
		if len(c.held) > 0 {
			object.Confirm(obj, c.held)
			object.RequestRun(obj, rand.Text())
		}
	})
	if exitCodeOf(err) == exitNotFound {
		fmt.Fprintln(g.stdout, c.ID(), "has gone meanwhile")
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(g.stdout, c.ID(), "confirmed")
	if hold, message := object.HoldOn(obj, c.Ref, false); hold != "" {
		fmt.Fprintln(g.stderr, message)
	}
	return nil
}

func (g *globals) findConfirmations(ctx context.Context, args []string, o teardownOptions) ([]confirmation, error) {
	if !o.held {
		ref, err := g.parseRef(args)
		if err != nil {
			return nil, err
		}
		c, err := confirmationOf(ctx, o.kube, step.Target{Ref: ref.Parent()})
		switch {
		case err != nil:
			return nil, err
		case !c.teardown && len(c.held) == 0:
			return nil, fail(exitNo, "%s has no teardown, and nothing else of it is held back", ref)
		}
		return []confirmation{c}, nil
	}
	targets, err := g.heldTeardowns(ctx, args, o, step.ReasonDeletionHeld)
	var waiting []confirmation
	for _, target := range targets {
		c, err := confirmationOf(ctx, o.kube, target)
		if exitCodeOf(err) == exitNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		// Any other held action loses data, so it must be confirmed by the object's name.
		isOther := func(a v1alpha1.HeldAction) bool { return a.Reason != step.ReasonDeletionHeld }
		c.held = slices.DeleteFunc(c.held, isOther)
		waiting = append(waiting, c)
	}
	return waiting, err
}

func confirmationOf(ctx context.Context, client *kube.Client, target step.Target) (confirmation, error) {
	obj, err := getExisting(ctx, client, target)
	if err != nil {
		return confirmation{}, err
	}
	target.UID = obj.GetUID()
	teardown := object.Deleting(obj) && !object.Released(obj)
	c := confirmation{Target: target, teardown: teardown, held: obj.GetRunStatus().Held}
	if tenant, ok := obj.(*v1alpha1.Tenant); ok {
		c.held = slices.Concat(c.held, tenant.Status.Replication.Held)
	}
	return c, nil
}
