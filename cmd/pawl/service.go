package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	// temporalMetrics is set by the role that exports the metrics of Temporal's client.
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
	flags.BoolVar(&s.leaderElect, "leader-elect", false, "Run the trigger only while holding the Lease")
	s.logging.addFlags(cmd)
	flags.VisitAll(fromEnvironment)
	return cmd
}

func (s *service) run(ctx context.Context, g *globals) (err error) {
	if err := completeSettings(&s.settings); err != nil {
		return err
	}
	defaultCAs, err := trust.LoadDefaults(s.settings.Trust.DefaultPackage)
	if err != nil {
		return usageError(err)
	}
	s.settings.Trust.DefaultVersion = defaultCAs.Version()
	libraryLogger := s.logging.start(g.stderr)
	if s.config, err = g.restConfig(); err != nil {
		return err
	}
	s.health.add("temporal", func(ctx context.Context) error { return s.temporal.ping(ctx) })
	components := make([]component, len(s.roles))
	for i, prepare := range s.roles {
		if components[i], err = prepare(s); err != nil {
			return err
		}
	}
	if s.temporal, err = g.lazyTemporal(libraryLogger, s.temporalMetrics); err != nil {
		return err
	}
	defer s.temporal.Close()
	build := prometheus.Labels{"version": buildVersion()}
	promauto.NewGauge(prometheus.GaugeOpts{Name: "pawl_build_info", Help: "Always 1.", ConstLabels: build}).Set(1)
	slog.InfoContext(ctx, "Starting",
		"version", buildVersion(), "temporal", s.temporal.address, "vault", s.settings.VaultAddress != "")
	return s.runComponents(ctx, components)
}

// runComponents serves the probes until the last component has stopped, so that the process is not killed mid-step.
func (s *service) runComponents(ctx context.Context, components []component) error {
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
		for _, run := range components {
			group.Go(func() error { return run(groupCtx) })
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

const (
	startRetryInterval = time.Second
	// An API server that has just started refuses everything until it has listed the roles.
	refusalTimeout = 30 * time.Second
)

// awaitKubernetes waits out an outage and a short refusal. It returns an error that only an administrator can fix.
func awaitKubernetes(ctx context.Context, check func(context.Context) error) error {
	var permanent error
	var refusedAt time.Time
	err := retryForever(ctx, func(ctx context.Context) error {
		err := check(ctx)
		if !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			refusedAt = time.Time{}
		} else if refusedAt.IsZero() {
			refusedAt = time.Now()
		}
		if errors.Is(err, install.ErrNotInstalled) || !refusedAt.IsZero() && time.Since(refusedAt) >= refusalTimeout {
			permanent = err
			return nil
		}
		return err
	})
	return errors.Join(err, permanent)
}

// retryForever calls attempt until it succeeds or ctx ends, and logs each new cause of failure.
func retryForever(ctx context.Context, attempt func(context.Context) error) error {
	var logged string
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			slog.ErrorContext(ctx, "Cannot start yet, and will keep trying", "error", logged)
		}
		sleep(ctx, startRetryInterval)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
