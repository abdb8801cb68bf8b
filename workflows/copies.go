package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/replicate"
	"pawl.dev/pawl/internal/run"
)

// copies only names the activities. The worker supplies the instance that runs them.
var copies *replicate.Activities

// copiesWorkflow serves a TenantResource and a GlobalTenantResource.
func copiesWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps: copyEverywhere(), serve: copyEverywhere(), teardown: retireCopies(), revoke: revokeCopies(),
	})
}

func copyEverywhere() task { return lengthy("Copy to each namespace", copies.SyncCopies) }

func revokeCopies() task { return lengthy("Delete the role bindings", copies.RevokeCopies) }

func retireCopies() task {
	return basedOn("Read the spec", copies.OutlineCopiesTeardown, func(o replicate.Outline) task {
		if o.Retain {
			return skipped("Retain the copies", "left as they are")
		}
		return lengthy("Delete the copies", copies.SyncCopies)
	})
}
