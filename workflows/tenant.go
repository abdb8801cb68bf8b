package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/tenant"
	"pawl.dev/pawl/internal/run"
)

// tenants only names the activities. The worker supplies the instance that runs them.
var tenants *tenant.Activities

// tenantWorkflow leaves the copies to a workflow of their own, so that neither waits for the other's slow steps.
func tenantWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps: sideBySide(
			local("Let the owners add namespaces", tenants.SyncTenantOwners),
			local("Wait for the copies", tenants.AwaitTenantCopies),
		),
		teardown: sideBySide(
			local("Take the owners' right to add namespaces", tenants.SyncTenantOwners),
			local("Wait for the teardown of the copies", tenants.AwaitTenantCopies),
		),
	})
}
