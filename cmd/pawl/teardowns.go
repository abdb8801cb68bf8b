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

// teardownOptions say which teardowns a command is for: one by name, or those that the limit holds back.
type teardownOptions struct {
	held, yes, dryRun bool
	selector          string
	settings          settings.Settings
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
	cmd.Flags().BoolVar(&o.held, "held", false, "Take all teardowns that the limit or a pause holds back, or those of KIND")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "With --held, take only objects with these labels")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Go ahead without asking")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only list, and change nothing")
}

func (g *globals) findTeardowns(ctx context.Context, client *kube.Client, args []string, o teardownOptions) ([]step.Target, error) {
	if o.held {
		return g.heldTeardowns(ctx, client, args, o)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return nil, err
	}
	switch obj, err := getExisting(ctx, client, step.Target{Ref: ref}); {
	case err != nil:
		return nil, err
	case !object.Deleting(obj):
		return nil, fail(exitNo, "%s is not being deleted, so it has no teardown", ref)
	case object.Released(obj):
		return nil, fail(exitNo, "Pawl is done with %s. What keeps it are the finalizers %s", ref, strings.Join(obj.GetFinalizers(), ", "))
	default:
		return []step.Target{{Ref: ref.Parent(), UID: obj.GetUID()}}, nil
	}
}

// heldTeardowns takes, during a pause, also those that the limit has let start. A Tenant's is one while it waits for its held Clusters.
// It adds the objects whose status.held has one of the reasons.
func (g *globals) heldTeardowns(
	ctx context.Context, client *kube.Client, args []string, o teardownOptions, reasons ...string,
) (held []step.Target, _ error) {
	flags := selectorFlags{labels: o.selector, settings: o.settings}
	selector, err := g.selector(flags, args)
	if err != nil {
		return nil, err
	}
	pause, err := kube.Brakes{Client: client, Namespace: o.settings.SystemNamespace}.Paused(ctx)
	if err != nil && !step.HasReason(err, kube.ReasonDenied) {
		return nil, err
	}
	items, err := g.selectObjects(ctx, flags, selector)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		hasReason := slices.ContainsFunc(item.Held, func(a v1alpha1.HeldAction) bool { return slices.Contains(reasons, a.Reason) })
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
