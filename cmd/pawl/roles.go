package main

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/trigger"
	"pawl.dev/pawl/worker"
)

// role prepares one part of a service, which then runs until its context ends.
type (
	role func(*service) (part, error)
	part func(context.Context) error
)

func triggerRole(s *service) (part, error) {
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
	leading := promauto.NewGauge(prometheus.GaugeOpts{Name: "pawl_trigger_leader", Help: "1 while this trigger is the one at work."})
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
			go func() { _ = keepTrying(ctx, s.temporal.ping) }() // Only for its log line, which a worker would write.
		}
		if election == nil {
			return lead(ctx)
		}
		return election.Run(ctx, lead)
	}, nil
}

func workerRole(s *service) (part, error) {
	activities, err := worker.NewActivities(s.config, s.settings)
	if err != nil {
		return nil, misused(err)
	}
	metrics := worker.NewMetrics(prometheus.DefaultRegisterer)
	s.temporalMetrics = metrics.TemporalHandler()
	var polling atomic.Bool
	s.health.addFlag("worker", polling.Load)
	return func(ctx context.Context) error {
		ctx, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		if vault := activities.Onboarding.Systems.Vault; vault != nil {
			go vault.StaySignedIn(ctx)
		}
		go worker.Sweep(ctx, activities, s.settings)
		var w *worker.Worker
		err := keepTrying(ctx, func(ctx context.Context) error {
			if err := s.temporal.ping(ctx); err != nil {
				return err
			}
			w = worker.New(s.temporal.Client, activities, worker.Options{Settings: s.settings, Metrics: metrics, OnFatalError: abort})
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
