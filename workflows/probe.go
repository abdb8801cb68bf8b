package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// probe sends a step that changes nothing through each task queue.
func (a Activities) probe(ctx workflow.Context, timeout time.Duration) (run.ProbeResult, error) {
	steps := make([]workflow.Future, len(run.Queues))
	for i, queue := range run.Queues {
		steps[i] = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			Summary:                "Write a record as a dry run",
			TaskQueue:              queue.Name(workflow.GetInfo(ctx).TaskQueueName),
			ScheduleToCloseTimeout: timeout,
			RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
		}), a.Lifecycle.TryRecord)
	}
	result := run.ProbeResult{}
	for i, queue := range run.Queues {
		switch err := steps[i].Get(ctx, nil); {
		case temporal.IsTimeoutError(err):
			result[queue] = "no worker ran a step within " + timeout.String() +
				": if pawl_steps_running shows that this queue is full, add workers or raise --max-steps"
		case err != nil && step.Decode(err).Reason != brake.ReasonPaused:
			result[queue] = "a worker took a step, but " + step.Decode(err).Message
		}
	}
	return result, nil
}
