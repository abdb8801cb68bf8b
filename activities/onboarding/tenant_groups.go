package onboarding

import (
	"context"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const reasonGroupOff = "GroupOff"

// CheckTenantGroups is for an installation with only one of a Tenant's two groups. It refuses a spec that asks for the other,
// and holds back a teardown that would leave behind what the other has made.
func (a *Activities) CheckTenantGroups(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		off, asksFor, hasMade := group.Onboarding, asksForOnboarding, hasOnboarded
		if s.Settings.Groups.Has(group.Onboarding) {
			off, asksFor, hasMade = group.Replication, asksForCopies, hasCopied
		}
		if !object.Deleting(s.Tenant) {
			if field := asksFor(s); field != "" {
				return step.Result{}, step.Permanent(reasonGroupOff, "spec.%s takes the group %s, which is off: add it to --groups, or remove the field", field, off)
			}
			return step.Result{}, nil
		}
		if made, err := hasMade(ctx, s); !made {
			return step.Result{}, err
		}
		return step.Result{}, step.Permanent(reasonGroupOff, "the group %s is off, and only it can take away what it has made for this Tenant: add it to --groups", off)
	})
}

func asksForOnboarding(s Subject) (field string) {
	switch spec := s.Tenant.Spec; {
	case spec.GitRepoTemplate != nil:
		return "gitRepoTemplate"
	case len(spec.Secrets) > 0:
		return "secrets"
	}
	return ""
}

func asksForCopies(s Subject) (field string) {
	switch spec := s.Tenant.Spec; {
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

func hasOnboarded(ctx context.Context, s Subject) (bool, error) {
	if recorded, err := s.Record().Entries(ctx); len(recorded) > 0 || err != nil {
		return err == nil, err
	}
	return s.HasAccount(ctx)
}

func hasCopied(ctx context.Context, s Subject) (bool, error) {
	record := s.Record()
	record.Step.Target.Ref = replication.RunFor(s.Ref)
	entries, err := record.Entries(ctx)
	return len(entries) > 0, err
}
