package main

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/trigger"
	"pawl.dev/pawl/worker"
)

// A role prepares a component of a service. The component then runs until its context ends.
type (
	role      func(*service) (component, error)
	component func(context.Context) error
)

func triggerRole(s *service) (component, error) {
	events, err := kube.New(s.config)
	if err != nil {
		return nil, err
	}
	var election *trigger.Election
	if s.leaderElect {
		if election, err = trigger.NewElection(s.config, s.settings.SystemNamespace); err != nil {
			return nil, err
		}
		s.health.add("election", election.Check)
	}
	var leader atomic.Pointer[trigger.Trigger]
	s.health.add("trigger", func(ctx context.Context) error {
		if t := leader.Load(); t != nil {
			return t.Check(ctx)
		} else if election == nil {
			return errNotStarted
		}
		return nil
	})
	s.health.hangs = func() error {
		if t := leader.Load(); t != nil {
			return t.CheckProgress()
		}
		return nil
	}
	leading := promauto.NewGauge(prometheus.GaugeOpts{
		Name: "pawl_trigger_leader", Help: "1 while this trigger is the one at work.",
	})
	// Each term has a new trigger, so a change of leader is no different from a restart.
	lead := func(ctx context.Context) error {
		t, err := trigger.New(trigger.Options{
			Kubernetes: s.config, Temporal: s.temporal, ExplainTemporal: s.temporal.explain,
			Events: events, Metrics: prometheus.DefaultRegisterer, Settings: s.settings,
			Extensions: worker.TriggerExtensions,
		})
		if err != nil {
			return err
		}
		leader.Store(t)
		defer leader.Store(nil)
		leading.Set(1)
		defer leading.Set(0)
		return t.Run(ctx)
	}
	return func(ctx context.Context) error {
		// The trigger does not wait for Temporal, so that it can say on each object why no run starts.
		if len(s.roles) == 1 {
			go func() { _ = retryForever(ctx, s.temporal.ping) }() // With no worker here, this logs the outage.
		}
		if election == nil {
			return lead(ctx)
		}
		return election.Run(ctx, lead)
	}, nil
}

func workerRole(s *service) (component, error) {
	activities, err := worker.NewActivities(s.config, s.settings)
	if err != nil {
		return nil, usageError(err)
	}
	metrics := worker.NewMetrics(prometheus.DefaultRegisterer)
	s.temporalMetrics = metrics.TemporalHandler()
	exportTemporalUp(s)
	var polling atomic.Bool
	s.health.add("worker", func(context.Context) error {
		if !polling.Load() {
			return errNotStarted
		}
		return nil
	})
	return func(ctx context.Context) error {
		ctx, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		if vault := activities.Onboarding.Systems.Vault; vault != nil {
			go vault.StaySignedIn(ctx)
		}
		go worker.Sweep(ctx, activities, s.settings)
		go activities.Onboarding.Systems.ExpireTokensWhilePaused(ctx)
		var w *worker.Worker
		err := retryForever(ctx, func(ctx context.Context) error {
			if err := s.temporal.ping(ctx); err != nil {
				return err
			}
			options := worker.Options{Settings: s.settings, Metrics: metrics, OnFatalError: abort}
			w = worker.New(s.temporal.Client, activities, options)
			return s.temporal.explain(w.Start())
		})
		if err != nil {
			return err
		}
		defer w.Stop()
		polling.Store(true)
		defer polling.Store(false)
		slog.InfoContext(ctx, "The worker is polling", "taskQueue", s.settings.TaskQueue)
		<-ctx.Done()
		return s.temporal.explain(context.Cause(ctx))
	}, nil
}

func newRunCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:   "run",
		Short: "Run the trigger and a worker in one process",
		Long: `Run the trigger and a worker in one process, until it is interrupted.
While Kubernetes or Temporal is unreachable it says so, and keeps trying.`,
		Example: `  # Run with health checks and metrics
  pawl run --listen 127.0.0.1:8080

  # Hold back every teardown until its object is unlocked
  pawl run --protect-by-default`,
	}, triggerRole, workerRole)
}

func newTriggerCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:   "trigger",
		Short: "Watch Kubernetes and start workflows",
		Long: `Watch Kubernetes, and wake the workflow of each object that needs a run.
Give it the same settings as the workers, VAULT_ADDR included. It needs no Vault token.
With --leader-elect several can run: one works, and the others stand by.`,
		Example: "  pawl trigger --leader-elect --resync 1h",
	}, triggerRole)
}

func newWorkerCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:     "worker",
		Short:   "Run workflows and their steps",
		Long:    "Run the workflows that the trigger starts, and their steps in Kubernetes, Vault and git hosts.",
		Example: "  VAULT_ADDR=https://vault.example.com:8200 pawl worker --vault-mount clusters",
	}, workerRole)
}
