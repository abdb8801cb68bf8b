package synapse

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// entryMonitor is the key of the record that notes a PodMonitor. Without it, every pass of every Synapse would have to
// ask whether the cluster has that kind.
const entryMonitor = "podMonitor"

// SyncSynapseMonitor makes the PodMonitor if the spec asks for metrics and the cluster has that kind, or removes it.
func (a *Activities) SyncSynapseMonitor(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		if s.Spec.Metrics == nil {
			return s.removeMonitor(ctx)
		}
		return s.ensureMonitor(ctx)
	})
}

func (s server) hasMonitor(ctx context.Context) (noted bool, err error) {
	err = s.record.Entry(entryMonitor).Load(ctx, &noted)
	return noted, err
}

func (s server) ensureMonitor(ctx context.Context) (step.Result, error) {
	if served, err := s.Kube.Serves(synapse.PodMonitorKind); !served {
		return step.Result{}, err
	}
	ledger := s.record.Entry(entryMonitor)
	var noted bool
	err := ledger.Load(ctx, &noted)
	if err == nil && !noted {
		err = ledger.Save(ctx, true)
	}
	if err != nil {
		return step.Result{}, err
	}
	monitor := synapse.PodMonitor(s.names, *s.Spec.Metrics)
	live, err := s.workload.Owned.Live(ctx, monitor)
	if err != nil {
		return step.Result{}, err
	}
	// An update would keep a label that has left the spec, and with it the attention of a Prometheus.
	const hash = synapse.AnnotationMonitorLabels
	if live != nil && s.workload.Owned.Owns(live) && live.GetAnnotations()[hash] != monitor.GetAnnotations()[hash] {
		live.SetLabels(nil)
	}
	_, result, err := s.workload.Owned.Converge(ctx, kube.Policy{}, monitor, live)
	return result, err
}

func (s server) removeMonitor(ctx context.Context) (result step.Result, _ error) {
	if noted, err := s.hasMonitor(ctx); err != nil || !noted {
		return result, err
	}
	served, err := s.Kube.Serves(synapse.PodMonitorKind)
	if served {
		result, err = s.workload.Owned.Remove(ctx, synapse.PodMonitor(s.names, v1alpha1.SynapseMetrics{}))
	}
	if err != nil {
		return result, err
	}
	return result, s.record.Remove(ctx, entryMonitor)
}
