package workflows

import (
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/internal/core/group"
	. "pawl.dev/pawl/workflows/engine"
)

// tenant leaves the copies to tenantReplication, so that a slow rollout and a slow git host do not delay each other.
func (a onboardingFlows) tenant() Definition {
	return Definition{
		Steps: BasedOn("Read the spec and the Clusters", a.OutlineTenant, a.tenantSteps),
		Serve: a.letOwnersJoin(),
		Teardown: InOrder(
			a.awaitClusters(a.letOwnersJoin()),
			BasedOn("Read what is Pawl's", a.OutlineTeardown, a.tenantTeardown),
		),
		Revoke: BasedOn("Read what is Pawl's", a.OutlineTeardown, a.tenantRevocation),
	}
}

func (a onboardingFlows) tenantSteps(o onboarding.Outline) Task {
	onboards, replicates := o.Off != group.Onboarding, o.Off != group.Replication
	return InParallel(
		When(o.Off != "", Local("Do without the group "+string(o.Off), a.CheckTenantGroups)),
		When(replicates, a.letOwnersJoin()),
		When(replicates, Local("Wait for the copies", a.AwaitTenantCopies)),
		When(onboards, a.secretsStep(o)),
		// The account comes first, because the repo's CI variables hold its token.
		When(onboards, Regardless(a.accountSteps("Let it read the Tenant and its Clusters"), a.repoSteps(o))),
	)
}

func (a onboardingFlows) letOwnersJoin() Task {
	return Local("Let the owners add namespaces", a.SyncTenantOwners)
}

// awaitClusters goes on serving the Tenant's namespaces for as long as it waits.
func (a onboardingFlows) awaitClusters(serve Task) Task {
	return func(p Pass) bool {
		var wait onboarding.TenantWait
		gone := p.Do(NewCall("Wait for its Clusters to go", a.AwaitTenantClusters, p.Input).Into(&wait))
		p.Run(When(wait.Serves, Serving(serve)))
		return gone.Done()
	}
}

func (a onboardingFlows) tenantTeardown(o onboarding.Outline) Task {
	onboards, replicates := o.Off != group.Onboarding, o.Off != group.Replication
	return InParallel(
		When(o.Off != "", Local("Do without the group "+string(o.Off), a.CheckTenantGroups)),
		When(replicates, Local("Take the owners' right to add namespaces", a.SyncTenantOwners)),
		When(replicates, Local("Wait for the teardown of the copies", a.AwaitTenantCopies)),
		When(onboards, a.secretsTeardown(o)),
		When(onboards, a.repoTeardown(o)),
		When(onboards, a.removeAccount()),
	)
}

func (a onboardingFlows) tenantRevocation(o onboarding.Outline) Task {
	return InParallel(
		When(o.Off != group.Replication, Local("Take the owners' right to add namespaces", a.SyncTenantOwners)),
		When(o.Off != group.Onboarding, InParallel(a.removeAccount(), a.repoTeardown(o))),
	)
}
