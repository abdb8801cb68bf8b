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
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
	"pawl.dev/pawl/internal/replication"
)

// OutlineTenant returns an Outline of what the spec asks for, and the status that follows from the spec and Clusters.
func (a *Activities) OutlineTenant(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		outline, fields, err := s.outline(ctx, string(s.tenant.Spec.GitRepoURL), "")
		if err != nil {
			return step.Result{}, err
		}
		status := v1alpha1.TenantStatus{Clusters: new(int32(len(s.members)))}
		status.Effective = new(onboarding.EffectiveTenant(s.tenant, s.Settings))
		if onboarding.HasPipeline(s.tenant) {
			compiled := onboarding.Names(onboarding.InPipeline(s.tenant, s.members))
			status.CompilePipeline = &v1alpha1.CompilePipelineStatus{Clusters: compiled}
		}
		if outline.Off != group.Onboarding {
			err = s.savePin(ctx)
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
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		status := v1alpha1.TenantStatus{Clusters: new(int32(len(s.members)))}
		result := step.Result{Status: step.StatusOf(&status, &status.Clusters)}
		if len(s.members) == 0 {
			return result, nil
		}
		result.Output = TenantWait{Serves: s.Settings.Groups.Has(group.Replication)}
		message := "it still has the Clusters " + text.Some(onboarding.Names(s.members), 20) + ". " +
			object.IfMistaken(s.Ref) + ". To go ahead, delete those Clusters"
		result.Waiting = &step.Wait{Reason: "WaitingForClusters", Message: message}
		return result, nil
	})
}

// SyncTenantOwners gives the owners the right to add namespaces to the Tenant, and takes it from former owners.
func (a *Activities) SyncTenantOwners(ctx context.Context, in step.Input) (step.Result, error) {
	if !a.Systems.Settings.Groups.Has(group.Replication) {
		return step.Result{}, nil
	}
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		owned := kube.Owned{Client: s.Kube, Step: in, NeverAdopts: true}
		role, binding := replication.JoinRights(s.tenant)
		if len(s.tenant.Spec.Owners) == 0 || object.Deleting(s.tenant) && !in.Target.Serving {
			return owned.Remove(ctx, binding, role)
		}
		return owned.Apply(ctx, role, binding)
	})
}

// AwaitTenantCopies repeats the outcome of the Tenant's replication workflow, so that its conditions cover both.
func (a *Activities) AwaitTenantCopies(ctx context.Context, in step.Input) (step.Result, error) {
	t, err := kube.ReadAs[*v1alpha1.Tenant](ctx, a.Systems.Reader, in.Target)
	if err != nil || in.DryRun {
		return step.Result{}, err
	}
	copies := t.Status.Replication
	ready := status.Ready(copies)
	wasHeld := object.IsHold(ready.Reason) // That hold is over, or this step would not run.
	switch {
	case copies.ObservedGeneration != t.Generation, copies.LastHandledReplay != object.ReplayRequest(t),
		wasHeld, ready.Reason == run.ReasonWorking:
		message := "the run " + replication.RunFor(in.Target.Ref).ID() + " is at work"
		return step.Result{Waiting: &step.Wait{Reason: run.ReasonWorking, Message: message}}, nil
	case status.Unfinished(copies):
		return step.Result{Waiting: &step.Wait{Reason: ready.Reason, Message: ready.Message}, Held: copies.Held}, nil
	case status.Stalled(copies):
		return step.Result{Held: copies.Held}, step.Permanent(ready.Reason, "%s", ready.Message)
	}
	return step.Result{}, nil
}

const reasonGroupOff = "GroupOff"

// CheckTenantGroups is for an installation with only one of a Tenant's two groups. It refuses a spec that needs the
// other group, and holds back a teardown that would leave behind what the other group has made.
func (a *Activities) CheckTenantGroups(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		off, asksFor, hasMade := group.Onboarding, asksForOnboarding, hasOnboarded
		if s.Settings.Groups.Has(group.Onboarding) {
			off, asksFor, hasMade = group.Replication, asksForCopies, hasCopied
		}
		if !object.Deleting(s.tenant) {
			if field := asksFor(s); field != "" {
				return step.Result{}, step.Permanent(reasonGroupOff, "spec.%s takes the group %s, which is off: "+
					"add it to --groups, or remove the field", field, off)
			}
			return step.Result{}, nil
		}
		if made, err := hasMade(ctx, s); !made {
			return step.Result{}, err
		}
		return step.Result{}, step.Permanent(reasonGroupOff, "the group %s is off, "+
			"and only it can take away what it has made for this Tenant: add it to --groups", off)
	})
}

func asksForOnboarding(s subject) (field string) {
	switch spec := s.tenant.Spec; {
	case spec.GitRepoTemplate != nil:
		return "gitRepoTemplate"
	case len(spec.Secrets) > 0:
		return "secrets"
	}
	return ""
}

func asksForCopies(s subject) (field string) {
	switch spec := s.tenant.Spec; {
	case len(spec.Owners) > 0:
		return "owners"
	case len(spec.AdditionalRoleBindings) > 0:
		return "additionalRoleBindings"
	case spec.AdditionalResources != nil:
		return "additionalResources"
	case spec.ClusterRoles != nil:
		return "clusterRoles"
	}
	return ""
}

func hasOnboarded(ctx context.Context, s subject) (bool, error) {
	if recorded, err := s.record().Entries(ctx); len(recorded) > 0 || err != nil {
		return err == nil, err
	}
	// The token Secret stands for the account, since reading a Secret needs none of the onboarding group's rights.
	watched, err := s.owned().Get(ctx, s.account().TokenSecret())
	if step.HasReason(err, "Conflict") {
		return false, nil
	}
	return watched != nil, err
}

func hasCopied(ctx context.Context, s subject) (bool, error) {
	record := s.record()
	record.Step.Target.Ref = replication.RunFor(s.Ref)
	entries, err := record.Entries(ctx)
	return len(entries) > 0, err
}
