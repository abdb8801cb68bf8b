package synapse

import (
	"context"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// DeleteSynapseBridges deletes the bridges, and waits for their own teardowns.
func (a *Activities) DeleteSynapseBridges(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		bridges, err := s.bridges(ctx)
		if err == nil {
			err = s.recordDeleted(ctx, bridges)
		}
		if err != nil {
			return step.Result{}, err
		}
		var result step.Result
		var left []string
		for _, obj := range bridges {
			b := bridge.Of(obj)
			left = append(left, b.Key().String())
			if object.Deleting(obj) {
				continue
			}
			if err := s.Kube.DeleteObject(ctx, b.Ref, obj); err != nil {
				return result, err
			}
			result.Add(step.Changed(step.Delete, b.Ref.String(), ""))
		}
		if len(left) > 0 {
			message := "not gone yet: " + strings.Join(left, ", ") +
				". If that lasts, see whether they are protected or suspended"
			result.Waiting = &step.Wait{Reason: "WaitingForBridges", Message: message}
		}
		return result, nil
	})
}

// StopSynapse deletes the Deployment, and waits for its pod to end.
func (a *Activities) StopSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.workload.Stop(ctx) },
			func() (step.Result, error) { return s.workload.AwaitStopped(ctx) },
		)
	})
}

// RemoveSynapseConfig deletes all that can be made again.
func (a *Activities) RemoveSynapseConfig(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) {
				// A recreated Synapse must not inherit the revisions. Reset does not decode a possibly damaged entry.
				return step.Result{}, s.record.Reset(ctx, synapse.RecordEntry, synapse.Rollout{})
			},
			func() (step.Result, error) { return s.workload.RemoveRevisions(ctx) },
			func() (step.Result, error) { return s.removeMonitor(ctx) },
			func() (step.Result, error) { return s.removeRoutes(ctx, v1alpha1.SynapsePublic{}) },
			func() (step.Result, error) {
				return s.workload.Owned.Remove(ctx, synapse.DataMarker(s.names),
					s.names.AnyUIDBinding(), s.names.ServiceAccount(), s.names.Service(synapse.Port))
			},
		)
	})
}

// ReleaseSynapseData takes Pawl's finalizer off the keys, the volume and the database.
func (a *Activities) ReleaseSynapseData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) { return s.data.Release(ctx) })
}

// DeleteSynapseData deletes the PostgreSQL cluster that Pawl created, the volume, the keys and the passwords.
func (a *Activities) DeleteSynapseData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		installed, err := s.installedOperators()
		if err != nil {
			return step.Result{}, err
		}
		data, err := s.accountSecrets(ctx)
		if err != nil {
			return step.Result{}, err
		}
		for _, operator := range installed {
			data = append(data, operator.Cluster(s.names, nil))
		}
		data = append(data, postgres.InitScript(s.names), s.names.Volume(nil), s.names.KeysSecret())
		return s.workload.Kept.Remove(ctx, data...)
	})
}
