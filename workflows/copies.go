package workflows

import (
	"pawl.dev/pawl/activities/replication"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	. "pawl.dev/pawl/workflows/engine"
)

// resource is the workflow of a TenantResource and of a GlobalTenantResource.
func (a replicationFlows) resource() Definition {
	return Definition{
		Steps:    a.copyEverywhere(),
		Serve:    a.copyEverywhere(),
		Teardown: a.retireCopies(),
		Revoke:   Bulk("Delete the role bindings", a.RevokeCopies),
	}
}

// tenantReplication keeps a Tenant's copies, until its last Cluster has gone.
func (a replicationFlows) tenantReplication(tenants onboardingFlows) Definition {
	d := a.resource()
	d.Teardown = InOrder(tenants.awaitClusters(d.Serve), d.Teardown)
	return d
}

func (a replicationFlows) copyEverywhere() Task { return Bulk("Copy to each namespace", a.SyncCopies) }

func (a replicationFlows) retireCopies() Task {
	return BasedOn("Read the spec", a.OutlineCopiesTeardown, func(o replication.Outline) Task {
		if o.Retain {
			return Skipped("Retain the copies", "left as they are")
		}
		return Bulk("Delete the copies", a.SyncCopies)
	})
}

// namespace fills or repairs one namespace ahead of any rollout. It is an optimisation: if it fails, each owner's own
// run makes the same copies, and reports what it cannot do.
func (a replicationFlows) namespace() Standalone {
	return Standalone{BestEffort: true, Steps: func(wake run.Wake) Task {
		return func(p Pass) bool {
			for _, owner := range wake.Owners {
				input := replication.NamespaceInput{Namespace: p.Input.Target.Name}
				input.Target = step.Target{Ref: owner, Settings: wake.Settings}
				call := NewCall("Copy for "+owner.Parent().String(), a.SyncNamespace, input)
				p.Do(call.With(Options{Executor: AsLocalFirst}))
			}
			return true
		}
	}}
}
