package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/settings"
)

func newInstallCommand(g *globals) *cobra.Command {
	s := settings.Default()
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Apply the CRDs, create the system namespace and prepare Temporal",
		Long: `Apply the CRDs, admission policies and roles, create the system namespace, and create Temporal's
namespace and search attributes. It is safe to repeat, and is how the CRDs are upgraded.`,
		Example: `  # Install in the current context's cluster
  pawl install

  # Keep credentials and records in another namespace
  pawl install --system-namespace platform`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.install(cmd.Context(), s) },
	}
	addSystemNamespaceFlag(cmd.Flags(), &s)
	return cmd
}

func (g *globals) install(ctx context.Context, s settings.Settings) error {
	if err := s.Validate(); err != nil {
		return exitCodeError{error: err, code: exitUsage}
	}
	tell := func(what, outcome string) { fmt.Fprintln(g.stdout, what, outcome) }
	config, err := g.restConfig()
	if err != nil {
		return err
	}
	if err := install.Kubernetes(ctx, config, s.SystemNamespace, tell); err != nil {
		return explainKubernetes(config, err)
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	return temporal.explain(install.Temporal(ctx, temporal, temporal.namespace, tell))
}
