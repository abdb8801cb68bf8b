package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/workflows/engine"
)

const (
	// heartbeatInterval is also how long the SDK keeps trying a heartbeat, before it gives up on a step. With half of
	// the timeout, it gives up no sooner than Temporal does. A step learns from a heartbeat that it was interrupted.
	heartbeatInterval = engine.HeartbeatTimeout / 2
	// apparentTaskTimeout is what the SDK takes for the timeout of a workflow task.
	apparentTaskTimeout = 3 * time.Second
)

type inbound = interceptor.ActivityInboundInterceptor

// boundary does for every activity what Temporal needs of it, so that a step is a plain function:
// it sends heartbeats, counts retries, logs, measures, and encodes the failure.
type boundary struct {
	interceptor.WorkerInterceptorBase
	metrics *Metrics
	running prometheus.Gauge
	// stopping ends when a worker that stops has waited long enough for its steps.
	stopping context.Context
	breakers *limiter.Breakers
	slots    slots
}

func (b *boundary) InterceptActivity(_ context.Context, next inbound) inbound {
	return &boundedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, b}
}

func (b *boundary) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &earlyRenewal{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

// earlyRenewal leaves time to reach a Temporal that is far away or busy. While local activities run, the SDK renews
// their workflow task at 80% of its timeout, and has no option for that. A renewal that comes late repeats the steps.
type earlyRenewal struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (r *earlyRenewal) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	info := workflow.GetInfo(ctx)
	info.WorkflowTaskTimeout = min(info.WorkflowTaskTimeout, apparentTaskTimeout)
	return r.Next.ExecuteWorkflow(ctx, in)
}

type boundedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	boundary *boundary
}

func (a *boundedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	b, info, started := a.boundary, activity.GetInfo(ctx), time.Now()
	b.running.Inc()
	defer b.running.Dec()
	if info.HeartbeatTimeout > 0 {
		var measured func() *step.Meter
		ctx, measured = step.WithMeter(ctx)
		defer keepAlive(ctx, measured)()
	}
	caller := &limiter.Caller{Breakers: b.breakers, Object: info.WorkflowExecution.ID, Kind: info.WorkflowType.Name}
	b.slots.occupy(caller, info)
	interruptible, interrupt := context.WithCancel(limiter.WithCaller(ctx, caller))
	defer interrupt()
	defer context.AfterFunc(b.stopping, interrupt)()
	returned, err := a.Next.ExecuteActivity(interruptible, in)
	result, _ := returned.(step.Result)
	result.Retries = int(info.Attempt) - 1

	for _, change := range result.Changes {
		slog.InfoContext(ctx, "Changed", "change", change.String())
	}
	failure := b.failureOf(ctx, err)
	b.metrics.countAttempt(info, time.Since(started), failure)
	switch {
	case err == nil:
		return result, nil
	case failure == nil:
		return nil, temporal.NewCanceledError(step.Result{Changes: result.Changes})
	case failure.Class != step.ClassSuperseded && failure.Reason != brake.ReasonPaused:
		slog.WarnContext(ctx, "Step failed",
			"attempt", info.Attempt, "reason", failure.Reason, "error", failure.Message)
	}
	if failure.Class == step.ClassTransient {
		failure.RetryAfter = max(failure.RetryAfter, caller.RetryAfter())
	}
	result.Output = nil
	failure.Partial = result
	return nil, failure.Encode()
}

// failureOf returns nil for a success, and for a step that its workflow has interrupted.
func (b *boundary) failureOf(ctx context.Context, err error) *step.Failure {
	failure, classified := errors.AsType[*step.Failure](err)
	_, throttled := errors.AsType[*serviceerror.ResourceExhausted](context.Cause(ctx))
	switch cancelled := errors.Is(err, context.Canceled); {
	case err == nil || classified:
		return failure
	case throttled:
		return step.Transient("StepTimedOut",
			"the step did not finish: Temporal is over its rate limit, and turned down the step's heartbeat")
	case cancelled && b.stopping.Err() != nil:
		return step.Transient("StepTimedOut", "the step did not finish: its worker stopped")
	case cancelled && !activity.GetInfo(ctx).IsLocalActivity:
		return nil
	}
	return step.Transient("InternalError", "%v", err)
}

// keepAlive sends heartbeats until the returned function is called. They go on after an interruption,
// so that the workflow waits for a write that is still in flight.
func keepAlive(ctx context.Context, measured func() *step.Meter) (stop func()) {
	ctx = context.WithoutCancel(ctx)
	running, stop := context.WithCancel(ctx)
	go every(running, heartbeatInterval/2, func() { activity.RecordHeartbeat(ctx, measured()) })
	return stop
}

// every calls do after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

// LogHandler adds the object, the run and the step to whatever is logged with the context of a step.
type LogHandler struct{ slog.Handler }

// Handle implements slog.Handler.
func (h LogHandler) Handle(ctx context.Context, record slog.Record) error {
	if activity.IsActivity(ctx) {
		info := activity.GetInfo(ctx)
		run := info.WorkflowExecution
		record = record.Clone()
		record.Add("object", run.ID, "run", run.RunID, "step", info.ActivityType.Name)
	}
	return h.Handler.Handle(ctx, record)
}

// WithAttrs implements slog.Handler.
func (h LogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return LogHandler{h.Handler.WithAttrs(attrs)}
}

// WithGroup implements slog.Handler.
func (h LogHandler) WithGroup(name string) slog.Handler { return LogHandler{h.Handler.WithGroup(name)} }
