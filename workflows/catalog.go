package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/catalog"
	"pawl.dev/pawl/internal/run"
)

// catalogs only names the activities. The worker supplies the instance that runs them.
var catalogs *catalog.Activities

func catalogWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    orElse(lengthy("Load the catalog", catalogs.LoadCatalog), local("Keep the last good content", catalogs.KeepCatalog)),
		teardown: local("Delete the stored content", catalogs.RemoveCatalog),
	})
}
