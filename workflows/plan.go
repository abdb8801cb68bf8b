package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/workflows/engine"
)

// The CLI's --timeout ends a plan before this does.
const planTimeout = time.Hour

// plan has a worker answer a sealed request for a plan.
func (a Activities) plan(ctx workflow.Context, request []byte) ([]byte, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "Walk the steps as a dry run",
		StartToCloseTimeout: planTimeout,
		HeartbeatTimeout:    engine.HeartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: engine.Attempts},
	})
	var answer []byte
	err := workflow.ExecuteActivity(ctx, a.Preview.MakePlan, request).Get(ctx, &step.Result{Output: &answer})
	return answer, err
}

// Walk takes a visitor through the steps or the teardown of a target, as a dry run.
// It returns the sum of the steps' results, and whether all got done.
func (a Activities) Walk(target step.Target, teardown bool, visitor preview.Visitor) (step.Result, bool) {
	all := a.definitions()
	d := all[slices.IndexFunc(all, func(d definition) bool { return d.kind.Name == target.Kind })]
	if teardown {
		return engine.DryRun(d.Teardown, target, visitor)
	}
	return engine.DryRun(d.Steps, target, visitor)
}
