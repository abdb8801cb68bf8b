package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/settings"
)

type installation struct{ skipManifests, wait bool }

func newInstallCommand(g *globals) *cobra.Command {
	s := settings.Default()
	var how installation
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Apply the CRDs, create the system namespace and prepare Temporal",
		Long: `Apply the CRDs, admission policies and roles of the groups, create the system namespace and the key for plans,
and create Temporal's namespace and search attributes. It is safe to repeat, and is how the CRDs are upgraded.
It removes nothing, not of a group that is left out either.`,
		Example: `  # Install in the current context's cluster
  pawl install

  # Only Clusters, Tenants and Bundles, with credentials and records in another namespace
  pawl install --groups onboarding,trust --system-namespace platform`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.install(cmd.Context(), s, how) },
	}
	addSystemNamespaceFlag(cmd.Flags(), &s)
	addGroupsFlag(cmd, &s)
	cmd.Flags().BoolVar(&how.skipManifests, "skip-manifests", false, "Leave the namespace, the CRDs, the policies and the roles to the Helm chart")
	cmd.Flags().BoolVar(&how.wait, "wait", false, "Wait for a Temporal that cannot be reached yet")
	return cmd
}

func (g *globals) install(ctx context.Context, s settings.Settings, how installation) error {
	if err := s.Validate(); err != nil {
		return misused(err)
	}
	tell := func(what, outcome string) { fmt.Fprintln(g.stdout, what, outcome) }
	config, err := g.restConfig()
	if err != nil {
		return err
	}
	if !how.skipManifests {
		err = install.Manifests(ctx, config, s, tell)
	}
	if err == nil {
		err = install.PlanKey(ctx, config, s.SystemNamespace, tell)
	}
	if err != nil {
		return explainKubernetes(config, err)
	}
	temporal, err := g.lazyTemporal(slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return err
	}
	defer temporal.Close()
	if how.wait {
		err = keepTrying(ctx, temporal.ping)
	} else {
		err = temporal.ping(ctx)
	}
	if err != nil {
		return err
	}
	return temporal.explain(install.Temporal(ctx, temporal, temporal.namespace, tell))
}
