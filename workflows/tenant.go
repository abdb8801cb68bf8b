package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/run"
)

// tenantWorkflow has no steps of its own: the loop gives a Tenant its status and its protection from deletion.
func tenantWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{steps: inOrder(), teardown: inOrder()})
}
