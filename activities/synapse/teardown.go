package synapse

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/bridge"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/postgres"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/synapse"
)

// DeleteSynapseBridges deletes the bridges, and waits for their own teardowns.
func (a *Activities) DeleteSynapseBridges(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		bridges, err := s.bridges(ctx)
		var result step.Result
		var left []string
		for _, obj := range bridges {
			b := bridge.Of(obj)
			left = append(left, b.Key().String())
			if object.Deleting(obj) {
				continue
			}
			if kube.Writes(ctx, in) {
				if err := s.Kube.DeleteObject(ctx, b.Ref, obj); err != nil {
					return result, err
				}
			}
			result.Add(step.Changed(step.Delete, b.Ref.String(), ""))
		}
		if len(left) > 0 && kube.Writes(ctx, in) {
			result.Waiting = &step.Wait{
				Reason:  "WaitingForBridges",
				Message: "not gone yet: " + strings.Join(left, ", ") + ". If that lasts, see whether they are protected or suspended",
			}
		}
		return result, err
	})
}

// StopSynapse deletes the Deployment, and waits for its pod to end.
func (a *Activities) StopSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.owned.Stop(ctx, s.names) },
			func() (step.Result, error) { return s.owned.AwaitStopped(ctx, s.names) },
		)
	})
}

// RemoveSynapseConfig deletes all that can be made again.
func (a *Activities) RemoveSynapseConfig(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.owned.RemoveRevisions(ctx, s.names) },
			func() (step.Result, error) {
				return s.owned.Remove(ctx, s.names.AnyUIDBinding(), s.names.ServiceAccount(), s.names.Service(synapse.Port))
			},
		)
	})
}

// DeleteSynapseData deletes the PostgreSQL cluster that Pawl created, the volume and the keys.
func (a *Activities) DeleteSynapseData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		installed, err := s.installedOperators()
		if err != nil {
			return step.Result{}, err
		}
		var data []client.Object
		for _, operator := range installed {
			data = append(data, operator.Cluster(s.names, nil))
		}
		return s.kept.Remove(ctx, append(data, postgres.InitScript(s.names), s.names.Volume(nil), s.names.KeysSecret())...)
	})
}
