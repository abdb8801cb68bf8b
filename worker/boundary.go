package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"pawl.dev/pawl/internal/step"
)

const heartbeatInterval = time.Second

// boundary does for every activity what Temporal needs of it, so that a step is a plain function:
// it sends heartbeats, counts retries, logs, and encodes the failure.
type boundary struct {
	interceptor.WorkerInterceptorBase
}

func (*boundary) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &boundedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type boundedActivity struct {
	interceptor.ActivityInboundInterceptorBase
}

func (a *boundedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	if !info.IsLocalActivity {
		var measured func() *step.Meter
		ctx, measured = step.WithMeter(ctx)
		defer keepAlive(ctx, measured)()
	}
	returned, err := a.Next.ExecuteActivity(ctx, in)
	result, _ := returned.(step.Result)
	result.Retries = int(info.Attempt) - 1

	log := slog.With("object", info.WorkflowExecution.ID, "run", info.WorkflowExecution.RunID, "step", info.ActivityType.Name)
	for _, change := range result.Changes {
		log.InfoContext(ctx, "Changed", "change", change.String())
	}
	if err == nil {
		return result, nil
	}
	failure, sorted := errors.AsType[*step.Failure](err)
	if !sorted {
		if errors.Is(err, context.Canceled) && !info.IsLocalActivity {
			return nil, err
		}
		failure = step.Transient("InternalError", "%v", err)
	}
	if failure.Class != step.ClassSuperseded {
		log.WarnContext(ctx, "Step failed", "attempt", info.Attempt, "reason", failure.Reason, "error", failure.Message)
	}
	result.Output = nil
	failure.Partial = result
	return nil, failure.Encode()
}

// keepAlive sends heartbeats until the returned function is called. They go on after an interruption,
// so that the workflow waits for a write that is still in flight.
func keepAlive(ctx context.Context, measured func() *step.Meter) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		ticker := time.NewTicker(heartbeatInterval / 2)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				activity.RecordHeartbeat(context.WithoutCancel(ctx), measured())
			}
		}
	}()
	return func() { close(stopped) }
}
