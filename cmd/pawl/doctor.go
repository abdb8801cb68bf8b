package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/doctor"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/worker"
)

func newDoctorCommand(g *globals) *cobra.Command {
	s := settings.Default()
	var output format
	d := doctor.Doctor{WorkerTimeout: 30 * time.Second}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check Kubernetes, Temporal, Vault and git credentials, and say how to fix each",
		Long: `Check what Pawl depends on, and say how to fix what is wrong. It exits 1 if a check fails.

It checks with its own settings, rights and network, so run it as a worker would. It signs in to Vault and
to the git hosts, and has the workers run a workflow that changes nothing. It prints no secret.`,
		Example: `  pawl doctor

  # Also check that each Synapse's server name leads to its public address
  pawl doctor --delegation

  # With a worker's own settings, rights and network
  kubectl -n pawl-system exec deploy/pawl-worker -- pawl doctor`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.doctor(cmd.Context(), s, d, output) },
	}
	addAccessFlags(cmd, &s)
	cmd.Flags().Var(durationFlag{&d.WorkerTimeout}, "timeout", "How long the workers have to run a workflow")
	cmd.Flags().BoolVar(&d.Delegation, "delegation", false,
		"Also fetch the well-known files that each Synapse's server name must serve")
	output.addFlag(cmd)
	return cmd
}

func (g *globals) doctor(ctx context.Context, s settings.Settings, d doctor.Doctor, output format) error {
	if d.WorkerTimeout < time.Second {
		return fail(exitUsage, "--timeout is too short: use at least 1s")
	}
	if err := completeSettings(&s); err != nil {
		return err
	}
	temporal, err := g.lazyTemporal(slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return err
	}
	defer temporal.Close()
	config, configErr := g.restConfig()
	findings := doctor.Doctor{
		Settings: s, GitHosts: worker.NewGitHosts(s),
		Kubernetes: config, KubernetesErr: configErr,
		ExplainKubernetes: func(err error) error { return explainKubernetes(config, err) },
		Temporal:          temporal, TemporalNamespace: temporal.namespace,
		PingTemporal: temporal.ping, ExplainTemporal: temporal.explain, WorkerTimeout: d.WorkerTimeout,
		Delegation: d.Delegation,
	}.Run(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	counts := map[doctor.Result]int{}
	for _, finding := range findings {
		counts[finding.Result]++
	}
	err = output.print(g.stdout, map[string]any{"items": findings}, findingsText(findings, counts))
	if err == nil && counts[doctor.Failed] > 0 {
		return exitWith(exitNo)
	}
	return err
}

func findingsText(findings []doctor.Finding, counts map[doctor.Result]int) string {
	out := &strings.Builder{}
	for i, finding := range findings {
		if i == 0 || findings[i-1].System != finding.System {
			fmt.Fprintln(out, finding.System)
		}
		result := string(finding.Result)
		if finding.Result == doctor.Failed {
			result = strings.ToUpper(result)
		}
		fmt.Fprintf(out, "  %-8s %s: %s\n", result, finding.Check, finding.Message)
	}
	return out.String() + fmt.Sprintf("\n%d ok, %d failed, %d with a warning, %d skipped.\n",
		counts[doctor.OK], counts[doctor.Failed], counts[doctor.Warning], counts[doctor.Skipped])
}
