package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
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
			return cobra.MaximumNArgs(1)(cmd, args)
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

func (g *globals) findTeardowns(ctx context.Context, client *kube.Client, args []string, o teardownOptions) (map[object.Ref]v1alpha1.Object, error) {
	if o.held {
		return g.heldTeardowns(ctx, client, args, o)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return nil, err
	}
	switch obj, err := client.GetObject(ctx, ref); {
	case err != nil:
		return nil, err
	case obj == nil:
		return nil, notFound(ref)
	case !object.Deleting(obj):
		return nil, fail(exitNo, "%s is not being deleted, so it has no teardown", ref)
	case object.Released(obj):
		return nil, fail(exitNo, "Pawl is done with %s. What keeps it are the finalizers %s", ref, strings.Join(obj.GetFinalizers(), ", "))
	default:
		return map[object.Ref]v1alpha1.Object{ref.Whole(): obj}, nil
	}
}

func (g *globals) heldTeardowns(ctx context.Context, client *kube.Client, args []string, o teardownOptions) (map[object.Ref]v1alpha1.Object, error) {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, fail(exitUsage, "--selector: %w", err)
	}
	kinds, err := parseKinds(args)
	if err != nil {
		return nil, misused(err)
	} else if kinds == nil {
		kinds = object.Kinds
	}
	pause, err := kube.Brakes{Client: client, Namespace: o.settings.SystemNamespace}.Paused(ctx)
	if err != nil && !step.HasReason(err, kube.ReasonDenied) {
		return nil, err
	}
	held, namespace := map[object.Ref]v1alpha1.Object{}, g.kubeOverrides.Context.Namespace
	for _, kind := range kinds {
		if namespace != "" && !kind.Namespaced {
			continue
		}
		objects, err := client.ListObjects(ctx, kind, namespace)
		if err != nil && !step.HasReason(err, "NotInstalled") {
			return nil, err
		}
		for _, obj := range objects {
			if isHeld(obj, pause != nil) && selector.Matches(labels.Set(obj.GetLabels())) {
				held[kind.Ref(obj.GetNamespace(), obj.GetName())] = obj
			}
		}
	}
	if len(held) == 0 {
		fmt.Fprintln(g.stderr, "No teardown is held back.")
	}
	return held, nil
}

// isHeld also takes in what a pause has kept the limit from deciding on.
func isHeld(obj v1alpha1.Object, paused bool) bool {
	hold, _ := object.HoldOn(obj, object.Ref{}, false)
	return hold == object.TeardownHeld || paused && hold == "" && object.Deleting(obj) && !object.Released(obj) && !object.MayTearDown(obj, 1)
}

func sortedRefs(objects map[object.Ref]v1alpha1.Object) []object.Ref {
	return slices.SortedFunc(maps.Keys(objects), func(a, b object.Ref) int { return strings.Compare(a.ID(), b.ID()) })
}
