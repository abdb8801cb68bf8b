package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// teardownOptions select one teardown by name, or all teardowns that the limit holds back.
type teardownOptions struct {
	held, yes, dryRun bool
	selector          string
	settings          settings.Settings
	// kube is set before the command runs.
	kube *kube.Client
}

func (o *teardownOptions) addFlags(g *globals, cmd *cobra.Command) {
	o.settings = settings.Default()
	addSystemNamespaceFlag(cmd.Flags(), &o.settings)
	cmd.ValidArgsFunction = g.completeObject
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if o.held {
			return cmp.Or(cobra.MaximumNArgs(1)(cmd, args), refuseEmpty(cmd, "selector", "namespace"))
		}
		if o.selector != "" {
			return fail(exitUsage, "--selector narrows --held")
		}
		return oneObject(cmd, args)
	}
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		o.kube, err = g.kubeClient()
		return err
	}
	cmd.Flags().BoolVar(&o.held, "held", false, "Select the teardowns that the limit or a pause holds back")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "With --held, take only objects with these labels")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Go ahead without asking")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only list, and change nothing")
}

func (g *globals) findTeardowns(ctx context.Context, args []string, o teardownOptions) ([]step.Target, error) {
	if o.held {
		return g.heldTeardowns(ctx, args, o)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return nil, err
	}
	switch obj, err := getExisting(ctx, o.kube, step.Target{Ref: ref}); {
	case err != nil:
		return nil, err
	case !object.Deleting(obj):
		return nil, fail(exitNo, "%s is not being deleted, so it has no teardown", ref)
	case object.Released(obj):
		finalizers := strings.Join(obj.GetFinalizers(), ", ")
		return nil, fail(exitNo, "Pawl is done with %s. What keeps it are the finalizers %s", ref, finalizers)
	default:
		return []step.Target{{Ref: ref.Parent(), UID: obj.GetUID()}}, nil
	}
}

// heldTeardowns returns the teardowns that the limit holds back, and the objects with one of reasons in status.held.
// During a pause it adds the teardowns that have started, such as a Tenant's that waits for its held Clusters.
func (g *globals) heldTeardowns(
	ctx context.Context, args []string, o teardownOptions, reasons ...string,
) (held []step.Target, _ error) {
	flags := selectorFlags{labels: o.selector, settings: o.settings}
	selector, err := g.selector(flags, args)
	if err != nil {
		return nil, err
	}
	pause, err := kube.Brakes{Client: o.kube, Namespace: o.settings.SystemNamespace}.Paused(ctx)
	if err != nil && !step.HasReason(err, kube.ReasonDenied) {
		return nil, err
	}
	items, err := g.selectObjects(ctx, flags, selector)
	if err != nil {
		return nil, err
	}
	matches := func(a v1alpha1.HeldAction) bool { return slices.Contains(reasons, a.Reason) }
	for _, item := range items {
		hasReason := slices.ContainsFunc(item.Held, matches)
		if hasReason || item.Hold == object.TeardownHeld || pause != nil && item.Deleting && item.Hold == "" {
			held = append(held, item.Target())
		}
	}
	if len(held) == 0 {
		fmt.Fprintln(g.stderr, "No teardown is held back.")
	}
	slices.SortFunc(held, func(a, b step.Target) int { return strings.Compare(a.ID(), b.ID()) })
	return held, nil
}
