package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

const (
	// Attempts is how often Temporal tries a step. After that the loop shows the cause on the object, and backs off.
	Attempts = 3
	// RemoteTimeout bounds one attempt at a regular activity.
	RemoteTimeout = 3 * time.Minute
	// HeartbeatTimeout is how soon a step is retried after its worker was killed. A shorter time would fail healthy
	// steps under load, and take more heartbeats, which Temporal Cloud bills.
	HeartbeatTimeout = 6 * time.Second

	// localTimeout outlasts the 30 seconds that an admission webhook may take, so that the API server gets to name the
	// webhook. A step that is stuck in such a call lends its slot to other workflows.
	localTimeout      = 40 * time.Second
	localFirstTimeout = 2 * time.Second
	bulkTimeout       = 6 * time.Hour
	// externalPickUp is how long a team's own worker has to take an activity.
	externalPickUp = 15 * time.Second
)

// Call is one execution of an activity, with its retries.
type Call struct {
	Summary string
	Options
	// SkippedBecause, if set, is asked after a success. An answer shows the step as skipped, for that reason.
	SkippedBecause func() string

	// Temporal is given activity and input. A plan calls invoke.
	activity, input any
	invoke          func(context.Context) (step.Result, error)
	output          any
	rank            int
}

// Options say how Temporal runs a call. A plan ignores them.
type Options struct {
	Executor Executor
	// Queue is where a regular activity waits for a worker.
	Queue run.Queue
	// Timeout, if set, overrides RemoteTimeout.
	Timeout time.Duration
	// Attempts, if set, are made at even intervals, in place of the usual retries.
	Attempts int32
	Interval time.Duration
}

// BulkOptions returns the options of a step whose time grows with the cluster.
func BulkOptions() Options {
	return Options{Executor: AsRemote, Queue: run.QueueBulk, Timeout: bulkTimeout}
}

// NewCall returns a call that runs as a local activity.
func NewCall[In any](summary string, activity func(context.Context, In) (step.Result, error), input In) Call {
	return Call{
		Summary: summary, Options: Options{Executor: AsLocal}, activity: activity, input: input,
		invoke: func(ctx context.Context) (step.Result, error) { return activity(ctx, input) },
	}
}

// With returns the call with other options.
func (c Call) With(options Options) Call {
	c.Options = options
	return c
}

// Into returns the call with a pointer that receives the result's Output.
func (c Call) Into(output any) Call {
	c.output = output
	return c
}

// Executor runs a call in one of the ways that Temporal offers. After a failure, the result is the work done so far.
type Executor func(Execution, Call) (step.Result, *step.Failure)

// AsLocal runs a local activity.
func AsLocal(e Execution, c Call) (step.Result, *step.Failure) {
	return c.locally(e.ctx, localTimeout, Attempts)
}

// AsLocalFirst makes one short attempt as a local activity, and then runs a regular one. So an outage of the system
// that it calls holds no workflow task slot.
func AsLocalFirst(e Execution, c Call) (step.Result, *step.Failure) {
	if e.progress.Passes > 1 {
		return AsRemote(e, c)
	}
	result, failure := c.locally(e.ctx, localFirstTimeout, 1)
	if failure == nil || failure.Class != step.ClassTransient || failure.RetryAfter > 0 || e.interrupted {
		return result, failure
	}
	result, failure = AsRemote(e, c)
	result.Retries++
	return result, failure
}

// AsRemote runs a regular activity. Only a regular activity can be interrupted and still waited for.
func AsRemote(e Execution, c Call) (step.Result, *step.Failure) {
	interruptible := workflow.WithActivityOptions(e.interruptible, e.remoteOptions(c))
	e.remoteCalls++
	defer func() { e.remoteCalls-- }()
	return c.await(e.ctx, workflow.ExecuteActivity(interruptible, c.activity, c.input))
}

// External runs an activity of a worker that is not Pawl's, under the summary and options of c.
func (e Execution) External(c Call, taskQueue, name string, input, output any) error {
	options := e.remoteOptions(c)
	options.TaskQueue, options.ScheduleToStartTimeout, options.HeartbeatTimeout = taskQueue, externalPickUp, 0
	e.remoteCalls++
	defer func() { e.remoteCalls-- }()
	interruptible := workflow.WithActivityOptions(e.interruptible, options)
	return workflow.ExecuteActivity(interruptible, name, input).Get(e.ctx, output)
}

func (e Execution) remoteOptions(c Call) workflow.ActivityOptions {
	// A replay compares the ID, so the ID must not hold the summary, which may be reworded.
	e.activities++
	id := fmt.Sprintf("%d.%d", e.progress.Passes, e.activities)
	e.line(c.Summary).ActivityID = id
	retries := &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: Attempts}
	if c.Attempts > 0 {
		retries = &temporal.RetryPolicy{InitialInterval: c.Interval, BackoffCoefficient: 1, MaximumAttempts: c.Attempts}
	}
	return workflow.ActivityOptions{
		Summary:             c.Summary,
		ActivityID:          id,
		TaskQueue:           c.Queue.Name(workflow.GetInfo(e.ctx).TaskQueueName),
		StartToCloseTimeout: cmp.Or(c.Timeout, RemoteTimeout),
		HeartbeatTimeout:    HeartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         retries,
	}
}

func (c Call) locally(ctx workflow.Context, timeout time.Duration, attempts int32) (step.Result, *step.Failure) {
	retries := &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumAttempts: attempts}
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                c.Summary,
		StartToCloseTimeout:    timeout,
		ScheduleToCloseTimeout: time.Duration(attempts+1) * timeout,
		RetryPolicy:            retries,
	})
	return c.await(ctx, workflow.ExecuteLocalActivity(ctx, c.activity, c.input))
}

func (c Call) await(ctx workflow.Context, future workflow.Future) (step.Result, *step.Failure) {
	result := step.Result{Output: c.output}
	if err := future.Get(ctx, &result); err != nil {
		failure := step.Decode(err)
		return failure.Partial, failure
	}
	return result, nil
}
