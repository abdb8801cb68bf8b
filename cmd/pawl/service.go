package main

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/trust"
)

// service is a long-running process of Pawl.
type service struct {
	roles       []role
	settings    settings.Settings
	listen      string
	logging     logging
	leaderElect bool

	config   *rest.Config
	temporal temporalClient
	// temporalMetrics is set by the role that wants those of Temporal's client.
	temporalMetrics client.MetricsHandler
	health          health
}

func newServiceCommand(g *globals, cmd *cobra.Command, roles ...role) *cobra.Command {
	s := &service{roles: roles, settings: settings.Default()}
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context(), g) }

	flags := cmd.Flags()
	addSettingsFlags(cmd, &s.settings)
	flags.StringVar(&s.listen, "listen", "", "Address on which to serve /healthz, /readyz and /metrics")
	flags.BoolVar(&s.leaderElect, "leader-elect", false, "Let a trigger work only while it holds the Lease, so that several can run")
	s.logging.addFlags(cmd)
	fromEnvironment(flags, "listen", "leader-elect")
	return cmd
}

func (s *service) run(ctx context.Context, g *globals) (err error) {
	if err := completeSettings(&s.settings); err != nil {
		return err
	}
	defaultCAs, err := trust.LoadDefaults(s.settings.Trust.DefaultPackage)
	if err != nil {
		return misused(err)
	}
	s.settings.Trust.DefaultVersion = defaultCAs.Version()
	libraryLogger := s.logging.start(g.stderr)
	if s.config, err = g.restConfig(); err != nil {
		return err
	}
	s.health.add("temporal", func(ctx context.Context) error { return s.temporal.ping(ctx) })
	var parts []part
	for _, prepare := range s.roles {
		part, err := prepare(s)
		if err != nil {
			return err
		}
		parts = append(parts, part)
	}
	if s.temporal, err = g.lazyTemporal(libraryLogger, s.temporalMetrics); err != nil {
		return err
	}
	defer s.temporal.Close()
	promauto.NewGauge(prometheus.GaugeOpts{Name: "pawl_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": buildVersion()}}).Set(1)
	slog.InfoContext(ctx, "Starting", "version", buildVersion(), "temporal", s.temporal.address, "vault", s.settings.VaultAddress != "")
	return s.runParts(ctx, parts)
}

// runParts serves the probes until the last part has stopped, so that nothing kills a process that waits for its steps.
func (s *service) runParts(ctx context.Context, parts []part) error {
	if s.listen != "" {
		stop, err := s.health.serve(ctx, s.listen)
		if err != nil {
			return err
		}
		defer stop()
	}
	group, groupCtx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() {
		s.health.stopping.Store(true)
		slog.Info("Stopping once the steps in flight have ended")
	})()
	go boundHeapGrowth(groupCtx)
	group.Go(func() error {
		if err := awaitKubernetes(groupCtx, s.checkKubernetes); err != nil {
			return err
		}
		for _, part := range parts {
			group.Go(func() error { return part(groupCtx) })
		}
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	slog.Info("Stopped")
	return nil
}

func (s *service) checkKubernetes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	return explainKubernetes(s.config, install.CheckKubernetes(ctx, s.config, s.settings.Groups))
}
