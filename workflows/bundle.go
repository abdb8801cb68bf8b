package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/bundle"
	"pawl.dev/pawl/internal/run"
)

// bundles only names the activities. The worker supplies the instance that runs them.
var bundles *bundle.Activities

func bundleWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	// After a bad edit, the last good prototype is still what every namespace gets.
	steps := regardless(local("Build the prototype", bundles.BuildBundle), copyEverywhere())
	return runLoop(ctx, request, kind{
		steps:    steps,
		serve:    steps,
		teardown: inOrder(retireCopies(), local("Archive the prototype", bundles.RemoveBundlePrototype)),
	})
}
