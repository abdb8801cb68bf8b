package workflows

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/engine/resync"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/workflows/engine"
)

const (
	// objectsPerActivity weighs the two billed actions of an activity and its timer against a burst at a git host.
	// Histories depend on it.
	objectsPerActivity = 25
	// checksTimeout takes the place of heartbeats, which are billed too.
	checksTimeout = objectsPerActivity*resync.HeadStart + resync.Timeout + 15*time.Second

	shortestPausedSleep, longestPausedSleep = 5 * time.Second, 5 * time.Minute
)

// Check makes an object's pass in a read-only context. See engine.Workflow.Check.
func (a Activities) Check(ctx context.Context, target step.Target) (unchanged bool, stoppedAt string) {
	return engine.Workflow{Definition: a.definitionOf(target.Kind), Lifecycle: a.Lifecycle}.Check(ctx, target)
}

// resync checks a batch a few objects at a time, and starts a run for each object that needs one.
func (a Activities) resync(ctx workflow.Context, batch run.Batch) (run.BatchResult, error) {
	result, first := run.BatchResult{Runs: map[string]string{}}, workflow.Now(ctx).Add(batch.Delay)
	for objects := range slices.Chunk(batch.Objects, objectsPerActivity) {
		workflow.SetCurrentDetails(ctx, describeBatch(batch, result))
		due := first.Add(batch.Spread / time.Duration(len(batch.Objects)) * time.Duration(result.Checked))
		if err := sleep(ctx, due.Sub(workflow.Now(ctx)), "Spread the checks"); err != nil {
			return result, err
		}
		runs, err := a.checkObjects(ctx, objects)
		if err != nil {
			return result, err
		}
		for _, obj := range objects {
			if why, needsRun := runs[obj.ID()]; needsRun {
				result.Runs[obj.ID()] = why
				if err := startRun(ctx, batch, obj); err != nil {
					return result, err
				}
			}
		}
		result.Checked += len(objects)
	}
	workflow.SetCurrentDetails(ctx, describeBatch(batch, result))
	return result, nil
}

// checkObjects returns why objects need a run. If the checks fail, all do. It waits out a pause, and returns an error
// only when the batch is cancelled.
func (a Activities) checkObjects(ctx workflow.Context, objects []run.BatchObject) (map[string]string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             fmt.Sprintf("Check %d, beginning with %s", len(objects), objects[0].Ref),
		TaskQueue:           run.QueueBulk.Name(workflow.GetInfo(ctx).TaskQueueName),
		StartToCloseTimeout: checksTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: engine.Attempts},
	})
	for delay := shortestPausedSleep; ; delay = min(2*delay, longestPausedSleep) {
		runs := map[string]string{}
		err := workflow.ExecuteActivity(ctx, a.Resync.CheckObjects, objects).Get(ctx, &step.Result{Output: &runs})
		if err == nil || ctx.Err() != nil {
			return runs, ctx.Err()
		}
		if reason := step.Decode(err).Reason; reason != brake.ReasonPaused {
			for _, obj := range objects {
				runs[obj.ID()] = "it could not be checked: " + reason
			}
			return runs, nil
		}
		if err := sleep(ctx, delay, "Pawl is paused"); err != nil {
			return nil, err
		}
	}
}

// sleep sets no timer for a time that has passed.
func sleep(ctx workflow.Context, duration time.Duration, summary string) error {
	return workflow.NewTimerWithOptions(ctx, max(duration, 0), workflow.TimerOptions{Summary: summary}).Get(ctx, nil)
}

// startRun starts an object's run, or asks an open run for another pass. The run has no fingerprint, so the status
// keeps the one that it has.
func startRun(ctx workflow.Context, batch run.Batch, obj run.BatchObject) error {
	// Cancelling the batch must not cancel the run, which would put its object on hold.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:            obj.ID(),
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowTaskTimeout:   batch.TaskTimeout,
		StaticSummary:         obj.String() + ": " + run.Resync,
		Memo:                  map[string]any{run.MemoReason: run.Resync},
		TypedSearchAttributes: run.AttributesOf(obj.Ref, obj.Tenant),
	})
	request := run.Request{
		Object: obj.Ref, Progress: run.Progress{Reason: run.Resync},
		Wake: run.Wake{Reason: run.Resync, Settings: batch.Settings, ListVersion: obj.ListVersion},
	}
	err := workflow.ExecuteChildWorkflow(ctx, obj.Kind, request).GetChildWorkflowExecution().Get(ctx, nil)
	if !temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return err
	}
	// This fails if that run has closed meanwhile. It has then just made a pass.
	again := run.Wake{Reason: run.Resync, RetryOnly: true}
	_ = workflow.SignalExternalWorkflow(ctx, obj.ID(), "", run.SignalNudge, again).Get(ctx, nil)
	return nil
}

// describeBatch is for the "User Metadata" tab of Temporal's UI. In a Markdown code block, a name stays text.
//
//workflowcheck:ignore the keys are sorted, and only numbers are formatted
func describeBatch(batch run.Batch, result run.BatchResult) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Checked: %d of %d. Runs started: %d.\n\n", result.Checked, len(batch.Objects), len(result.Runs))
	for _, id := range slices.Sorted(maps.Keys(result.Runs)) {
		text.WriteString("    " + id + ": " + strings.Join(strings.Fields(result.Runs[id]), " ") + "\n")
	}
	return text.String()
}
