package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/settings"
)

type installOptions struct {
	skipManifests, wait bool
	retention           time.Duration
}

func newInstallCommand(g *globals) *cobra.Command {
	s := settings.Default()
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Apply the CRDs, create the system namespace and prepare Temporal",
		Long: `Apply the CRDs, admission policies and roles of the groups. Create the system namespace, the key for
plans, and Temporal's namespace and search attributes. This is safe to repeat, and also upgrades the CRDs.
It removes nothing, even of a group that is left out.`,
		Example: `  # Install in the current context's cluster
  pawl install

  # Only Clusters, Tenants and Bundles, with credentials and records in another namespace
  pawl install --groups onboarding,trust --system-namespace platform`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.install(cmd.Context(), s, o) },
	}
	addSystemNamespaceFlag(cmd.Flags(), &s)
	addGroupsFlag(cmd, &s)
	cmd.Flags().BoolVar(&o.skipManifests, "skip-manifests", false,
		"Leave the namespace, the CRDs, the policies and the roles to the Helm chart")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Wait for a Temporal that cannot be reached yet")
	cmd.Flags().Var(durationFlag{&o.retention}, "retention",
		"How long Temporal keeps closed runs. Without this, a new namespace gets 30 days and an existing one is left")
	return cmd
}

func (g *globals) install(ctx context.Context, s settings.Settings, o installOptions) error {
	if err := s.Validate(); err != nil {
		return usageError(err)
	}
	if o.retention != 0 && o.retention < 24*time.Hour {
		return fail(exitUsage, "--retention is %s: Temporal keeps runs for at least 24h", o.retention)
	}
	report := func(what, outcome string) { fmt.Fprintln(g.stdout, what, outcome) }
	config, err := g.restConfig()
	if err != nil {
		return err
	}
	if !o.skipManifests {
		err = install.Manifests(ctx, config, s, report)
	}
	if err == nil {
		err = install.PlanKey(ctx, config, s.SystemNamespace, report)
	}
	if err != nil {
		return explainKubernetes(config, err)
	}
	temporal, err := g.lazyTemporal(slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return err
	}
	defer temporal.Close()
	if o.wait {
		err = retryForever(ctx, temporal.ping)
	} else {
		err = temporal.ping(ctx)
	}
	if err != nil {
		return err
	}
	return temporal.explain(install.Temporal(ctx, temporal, temporal.namespace, o.retention, report))
}
