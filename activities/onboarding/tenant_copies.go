package onboarding

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// SyncTenantOwners gives the owners the right to add namespaces to the Tenant, and takes it from those who are none any more.
func (a *Activities) SyncTenantOwners(ctx context.Context, in step.Input) (step.Result, error) {
	if !a.Systems.Settings.Groups.Has(group.Replication) {
		return step.Result{}, nil
	}
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		owned := kube.Owned{Client: s.Kube, Step: in, NeverAdopts: true}
		role, binding := replication.JoinRights(s.Tenant)
		if len(s.Tenant.Spec.Owners) == 0 || object.Deleting(s.Tenant) && !in.Target.Serving {
			return owned.Remove(ctx, binding, role)
		}
		return owned.Apply(ctx, role, binding)
	})
}

// AwaitTenantCopies ends as the workflow that keeps the Tenant's copies has ended, so that the Tenant's conditions speak for both.
func (a *Activities) AwaitTenantCopies(ctx context.Context, in step.Input) (step.Result, error) {
	t, err := kube.ReadAs[*v1alpha1.Tenant](ctx, a.Systems.Reader, in.Target)
	if err != nil || in.DryRun {
		return step.Result{}, err
	}
	copies := t.Status.Replication
	ready := status.Ready(copies)
	wasHeld := object.IsHold(ready.Reason) // That hold is over, or this step would not run.
	switch {
	case copies.ObservedGeneration != t.Generation, copies.LastHandledReplay != object.ReplayRequest(t), wasHeld, ready.Reason == run.ReasonWorking:
		return step.Result{Waiting: &step.Wait{Reason: run.ReasonWorking, Message: "the run " + replication.RunFor(in.Target.Ref).ID() + " is at work"}}, nil
	case status.Unfinished(copies):
		return step.Result{Waiting: &step.Wait{Reason: ready.Reason, Message: ready.Message}, Held: copies.Held}, nil
	case status.Stalled(copies):
		return step.Result{Held: copies.Held}, step.Permanent(ready.Reason, "%s", ready.Message)
	}
	return step.Result{}, nil
}
