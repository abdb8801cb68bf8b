package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/preview"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// previews only names the activity. The worker supplies the instance that runs it.
var previews *preview.Activities

// The CLI's --timeout ends a plan before this does.
const planTimeout = time.Hour

// planWorkflow has a worker answer a sealed request for a plan.
func planWorkflow(ctx workflow.Context, request []byte) ([]byte, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "Walk the steps as a dry run",
		StartToCloseTimeout: planTimeout,
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: attempts},
	})
	var answer []byte
	err := workflow.ExecuteActivity(ctx, previews.MakePlan, request).Get(ctx, &step.Result{Output: &answer})
	return answer, err
}

// Walk leads a visitor through the steps or the teardown of any kind whose workflow is the shared loop, outside Temporal.
// It reports whether all got done, and the sum of their results.
func Walk(target step.Target, teardown bool, visitor preview.Visitor) (step.Result, bool, error) {
	ref, registered := target.Ref, byName{}
	Register(registered)
	start, ok := registered[ref.Kind].(func(workflow.Context, run.Request) (run.Progress, error))
	if !ok {
		return step.Result{}, false, fmt.Errorf("a %s has no workflow to walk", ref.Kind)
	}
	asking := &kindQuestion{}
	if _, err := start(asking, run.Request{Object: ref}); err != nil {
		return step.Result{}, false, err
	}
	work := asking.answer.steps
	if teardown {
		work = asking.answer.teardown
	}
	p := &pass{target: target, progress: &run.Progress{}, visitor: visitor}
	done := inOrder(work)(nil, p)
	return p.sum, done, nil
}

type byName map[string]any

func (n byName) RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions) {
	n[options.Name] = workflow
}

// kindQuestion is a context under which runLoop only tells what kind it was given.
type kindQuestion struct {
	workflow.Context
	answer kind
}
