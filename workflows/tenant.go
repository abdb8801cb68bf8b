package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/onboard"
	"pawl.dev/pawl/activities/tenant"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/run"
)

// tenants only names the activities. The worker supplies the instance that runs them.
var tenants *tenant.Activities

// tenantWorkflow leaves the copies to a workflow of their own, so that neither waits for the other's slow steps.
func tenantWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps: basedOn("Read the spec and the Clusters", tenants.OutlineTenant, tenantSteps),
		serve: letOwnersJoin(),
		teardown: inOrder(
			awaitClusters(letOwnersJoin()),
			basedOn("Read what is Pawl's", shared.OutlineTeardown, tenantTeardown),
		),
		revoke: basedOn("Read what is Pawl's", shared.OutlineTeardown, tenantRevocation),
	})
}

func tenantReplicationWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    copyEverywhere(),
		serve:    copyEverywhere(),
		teardown: inOrder(awaitClusters(copyEverywhere()), retireCopies()),
		revoke:   revokeCopies(),
	})
}

func tenantSteps(o onboard.Outline) task {
	onboards, replicates := o.Off != group.Onboarding, o.Off != group.Replication
	return sideBySide(
		when(o.Off != "", local("Do without the group "+string(o.Off), tenants.CheckTenantGroups)),
		when(replicates, letOwnersJoin()),
		when(replicates, local("Wait for the copies", tenants.AwaitTenantCopies)),
		when(onboards, secretsStep(o)),
		// The pipeline's variables hold the account's token.
		when(onboards, regardless(accountSteps("Let it read the Tenant and its Clusters"), repoSteps(o))),
	)
}

func letOwnersJoin() task { return local("Let the owners add namespaces", tenants.SyncTenantOwners) }

// awaitClusters goes on serving the Tenant's namespaces for as long as it waits.
func awaitClusters(serve task) task {
	return func(ctx workflow.Context, p *pass) bool {
		var wait tenant.Wait
		c := call{summary: "Wait for its Clusters to go", activity: tenants.AwaitTenantClusters, output: &wait}
		gone := p.do(ctx, c, callLocal)
		if wait.Serves {
			serving(serve)(ctx, p)
		}
		return gone
	}
}

func tenantTeardown(o onboard.Outline) task {
	onboards, replicates := o.Off != group.Onboarding, o.Off != group.Replication
	return sideBySide(
		when(o.Off != "", local("Do without the group "+string(o.Off), tenants.CheckTenantGroups)),
		when(replicates, local("Take the owners' right to add namespaces", tenants.SyncTenantOwners)),
		when(replicates, local("Wait for the teardown of the copies", tenants.AwaitTenantCopies)),
		when(onboards, secretsTeardown(o)),
		when(onboards, repoTeardown(o)),
		when(onboards, removeAccount()),
	)
}

func tenantRevocation(o onboard.Outline) task {
	return sideBySide(
		when(o.Off != group.Replication, local("Take the owners' right to add namespaces", tenants.SyncTenantOwners)),
		when(o.Off != group.Onboarding, sideBySide(removeAccount(), repoTeardown(o))),
	)
}
