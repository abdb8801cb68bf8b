package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

const (
	// After this many attempts the loop shows the cause on the object, and backs off.
	attempts = 3

	localTimeout      = 15 * time.Second
	localFirstTimeout = 2 * time.Second
	remoteTimeout     = 3 * time.Minute
	lengthyTimeout    = 6 * time.Hour
	// A step whose worker was killed is retried after this. Shorter would time out healthy steps under load.
	heartbeatTimeout = 5 * time.Second
)

// call is one execution of an activity, with its retries.
type call struct {
	summary  string
	activity any
	input    any
	// output, if set, receives the result's Output.
	output any
	// timeout, if set, takes the place of remoteTimeout.
	timeout time.Duration
	// queue is where it waits for a worker, as a regular activity.
	queue run.Queue
	// attempts, if set, are made at even intervals, in place of the usual few.
	attempts int32
	interval time.Duration
}

// caller runs a call in one of the ways that Temporal offers. After a failure, the result is what was done until then.
type caller func(workflow.Context, *pass, call) (step.Result, *step.Failure)

func callLocal(ctx workflow.Context, _ *pass, c call) (step.Result, *step.Failure) {
	return c.locally(ctx, localTimeout, attempts)
}

func callLocalFirst(ctx workflow.Context, p *pass, c call) (step.Result, *step.Failure) {
	if p.progress.Passes > 1 {
		return callRemote(ctx, p, c)
	}
	result, failure := c.locally(ctx, localFirstTimeout, 1)
	if failure == nil || failure.Class != step.ClassTransient || failure.RetryAfter > 0 || p.interrupted {
		return result, failure
	}
	result, failure = callRemote(ctx, p, c)
	result.Retries++
	return result, failure
}

func callRemote(ctx workflow.Context, p *pass, c call) (step.Result, *step.Failure) {
	// Only a regular activity can be interrupted and still waited for.
	interruptible := workflow.WithActivityOptions(p.interruptible, c.remoteOptions(p))
	p.remoteCalls++
	defer func() { p.remoteCalls-- }()
	return c.await(ctx, workflow.ExecuteActivity(interruptible, c.activity, c.input))
}

func (c call) remoteOptions(p *pass) workflow.ActivityOptions {
	// A replay compares the ID, so it holds no wording.
	p.activities++
	id := fmt.Sprintf("%d.%d", p.progress.Passes, p.activities)
	p.line(c.summary).ActivityID = id
	retries := &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: attempts}
	if c.attempts > 0 {
		retries = &temporal.RetryPolicy{InitialInterval: c.interval, BackoffCoefficient: 1, MaximumAttempts: c.attempts}
	}
	return workflow.ActivityOptions{
		Summary:             c.summary,
		ActivityID:          id,
		TaskQueue:           c.queue.Name(workflow.GetInfo(p.interruptible).TaskQueueName),
		StartToCloseTimeout: cmp.Or(c.timeout, remoteTimeout),
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         retries,
	}
}

func (c call) locally(ctx workflow.Context, timeout time.Duration, attempts int32) (step.Result, *step.Failure) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                c.summary,
		StartToCloseTimeout:    timeout,
		ScheduleToCloseTimeout: time.Duration(attempts+1) * timeout,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumAttempts: attempts},
	})
	return c.await(ctx, workflow.ExecuteLocalActivity(ctx, c.activity, c.input))
}

func (c call) await(ctx workflow.Context, future workflow.Future) (step.Result, *step.Failure) {
	result := step.Result{Output: c.output}
	if err := future.Get(ctx, &result); err != nil {
		failure := step.Decode(err)
		return failure.Partial, failure
	}
	return result, nil
}
