package onboarding

import (
	"context"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
)

const namedClusters = 20

// OutlineTenant returns an Outline of what the spec asks for, and the status fields that follow from the spec and the Clusters alone.
func (a *Activities) OutlineTenant(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		outline, fields, err := s.Outline(ctx, s.Tenant.Spec.GitRepoURL, "")
		if err != nil {
			return step.Result{}, err
		}
		status := v1alpha1.TenantStatus{Clusters: new(int32(len(s.Members)))}
		status.Effective = new(onboarding.EffectiveTenant(s.Tenant, s.Settings))
		if onboarding.HasPipeline(s.Tenant) {
			status.CompilePipeline = &v1alpha1.CompilePipelineStatus{Clusters: onboarding.Names(onboarding.InPipeline(s.Tenant, s.Members))}
		}
		if outline.Off != group.Onboarding {
			err = s.SavePin(ctx)
		}
		fields = fields.With(step.StatusOf(&status, &status.Effective, &status.Clusters, &status.CompilePipeline))
		return step.Result{Output: outline, Status: fields}, err
	})
}

// TenantWait is the output of AwaitTenantClusters.
type TenantWait struct {
	// Serves is set while the Tenant has Clusters, and so still keeps its namespaces.
	Serves bool `json:"serves,omitempty"`
}

// AwaitTenantClusters holds back a teardown for as long as the Tenant has Clusters.
func (a *Activities) AwaitTenantClusters(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		status := v1alpha1.TenantStatus{Clusters: new(int32(len(s.Members)))}
		result := step.Result{Status: step.StatusOf(&status, &status.Clusters)}
		if len(s.Members) == 0 {
			return result, nil
		}
		result.Output = TenantWait{Serves: s.Settings.Groups.Has(group.Replication)}
		names := text.Some(onboarding.Names(s.Members), namedClusters)
		result.Waiting = &step.Wait{
			Reason:  "WaitingForClusters",
			Message: "it still has the Clusters " + names + ". " + object.IfMistaken(s.Ref) + ". To go ahead, delete those Clusters",
		}
		return result, nil
	})
}
