package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
)

// selectorFlags pick objects, for the commands that take many.
type selectorFlags struct {
	labels, tenant, reason string
	states                 []string
	stuckAfter             time.Duration
	settings               settings.Settings
}

var selectorFlagNames = []string{"selector", "tenant", "state", "reason"}

func (f *selectorFlags) addFlags(g *globals, cmd *cobra.Command) {
	f.settings, f.stuckAfter = settings.Default(), 5*time.Minute
	flags := cmd.Flags()
	flags.StringVarP(&f.labels, "selector", "l", "", "Only objects with these labels, as in tier=prod")
	flags.StringVar(&f.tenant, "tenant", "", "Only this Tenant and its objects")
	flags.StringSliceVar(&f.states, "state", nil, "Only objects now in these states: "+strings.Join(stateNames(), ", "))
	flags.StringVar(&f.reason, "reason", "", "Only objects that now show this reason, as in GitHostDenied")
	flags.Var(durationFlag{&f.stuckAfter}, "stuck-after", "How long until a blocked or pending object counts as stuck")
	addTenantLabelFlag(flags, &f.settings)
	completeFlag(cmd, "state", stateNames()...)
	tenants := func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := g.objectNames(cmd.Context(), object.Tenant.Name, "")
		return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("tenant", tenants))
}

func stateNames() []string {
	names := []string{"stuck"} // --state takes this beside the states themselves.
	for _, state := range status.States {
		names = append(names, strings.ToLower(string(state)))
	}
	return names
}

// hasSelector refuses an empty selector, as from an unset shell variable, because it would select everything.
func hasSelector(cmd *cobra.Command) (bool, error) {
	return slices.ContainsFunc(selectorFlagNames, cmd.Flags().Changed), refuseEmpty(cmd, selectorFlagNames...)
}

func refuseEmpty(cmd *cobra.Command, flagNames ...string) error {
	for _, name := range flagNames {
		if flag := cmd.Flag(name); flag.Changed && strings.Trim(flag.Value.String(), "[] ") == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// selector reads the flags, -n, and an argument that lists kinds.
func (g *globals) selector(f selectorFlags, args []string) (s fleet.Selector, err error) {
	namespace := g.kubeOverrides.Context.Namespace
	s = fleet.Selector{Namespace: namespace, Labels: f.labels, Tenant: f.tenant, Reason: f.reason}
	if s.Kinds, err = parseKinds(args); err == nil {
		err = errors.Join(f.check(), checkNamespace(s))
	}
	if err != nil {
		return s, usageError(err)
	}
	for _, name := range f.states {
		switch at := slices.Index(stateNames(), strings.ToLower(name)); at {
		case -1:
			return s, fail(exitUsage, "--state is %q: use one of %s", name, strings.Join(stateNames(), ", "))
		case 0:
			s.Stuck = true
		default:
			s.States = append(s.States, status.States[at-1])
		}
	}
	return s, nil
}

func (f selectorFlags) check() error {
	if _, err := labels.Parse(f.labels); err != nil {
		return fmt.Errorf("--selector is not a label selector, such as tier=prod: %w", err)
	}
	if f.tenant != "" {
		if _, err := object.ParseRef(object.Tenant.Name+"/"+f.tenant, ""); err != nil {
			return err
		}
	}
	return f.settings.Validate()
}

func checkNamespace(s fleet.Selector) error {
	if s.Namespace == "" {
		return nil
	}
	if len(s.Kinds) > 0 && !slices.ContainsFunc(s.Kinds, func(kind object.Kind) bool { return kind.Namespaced }) {
		return fmt.Errorf("a %s is in no namespace: leave out -n", s.Kinds[0].Name)
	}
	return object.CheckNamespace(s.Namespace)
}

func parseKinds(args []string) (kinds []object.Kind, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	if len(args) > 1 || strings.Contains(args[0], "/") {
		return nil, errors.New("name kinds here, as in clusters or clusters,tenants, and not one object")
	}
	for word := range strings.SplitSeq(args[0], ",") {
		kind, err := object.FindKind(word)
		if err != nil {
			return nil, err
		}
		same := func(k object.Kind) bool { return k.Name == kind.Name }
		if !slices.ContainsFunc(object.Kinds, same) {
			return nil, fmt.Errorf("%s has runs, but no objects to select", kind.Name)
		}
		if !slices.ContainsFunc(kinds, same) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// selectObjects returns the most urgent first.
func (g *globals) selectObjects(ctx context.Context, f selectorFlags, s fleet.Selector) ([]fleet.Item, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	reader, err := fleet.NewReader(config, f.settings, f.stuckAfter)
	if err != nil {
		return nil, err
	}
	items, err := reader.Select(ctx, s)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w. Name the kinds that you may list, or a namespace with -n", err)
	}
	return append([]fleet.Item{}, items...), explainKubernetes(config, err)
}
