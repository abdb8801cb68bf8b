// Package tenant holds the steps of the Tenant workflow.
package tenant

import (
	"context"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/activities/onboard"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/step"
)

// Activities are registered under their method names, which histories record.
type Activities struct{ Systems *onboard.Systems }

// SyncTenantOwners gives the owners the right to add namespaces to the Tenant, and takes it from those who are none any more.
func (a *Activities) SyncTenantOwners(ctx context.Context, in step.Input) (step.Result, error) {
	if !a.Systems.Settings.Groups.Has(group.Replication) {
		return step.Result{}, nil
	}
	return a.Systems.With(ctx, in, func(s onboard.Subject) (step.Result, error) {
		owned := kube.Owned{Client: s.Kube, Step: in, NeverAdopts: true}
		role, binding := replica.JoinRights(s.Tenant)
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
		return step.Result{Waiting: &step.Wait{Reason: run.ReasonWorking, Message: "the run " + replica.RunFor(in.Target.Ref).ID() + " is at work"}}, nil
	case status.Unfinished(copies):
		return step.Result{Waiting: &step.Wait{Reason: ready.Reason, Message: ready.Message}, Held: copies.Held}, nil
	case status.Stalled(copies):
		return step.Result{Held: copies.Held}, step.Permanent(ready.Reason, "%s", ready.Message)
	}
	return step.Result{}, nil
}
