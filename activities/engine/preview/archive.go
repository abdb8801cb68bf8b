package preview

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// takeBack puts in the sketch what a new object would get from the archive of its namesake.
func (p *planner) takeBack(ctx context.Context, j *job, target step.Target, obj v1alpha1.Object) error {
	if j.Live != nil {
		return nil
	}
	archive := kube.Archive{Client: p.Kube, Namespace: p.Settings.SystemNamespace, Step: step.Input{Target: target, DryRun: true}}
	result, _, err := archive.TakeBack(ctx, obj)
	if len(result.Changes) > 0 {
		j.record("Take back what its namesake has left", result, nil, nil)
	}
	return err
}
