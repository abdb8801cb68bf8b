package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"golang.org/x/sync/singleflight"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

const (
	pauseReadTimeout = 10 * time.Second
	// The trigger wakes the runs when a pause ends, so this is only a safety net.
	pausedRetry = time.Minute
)

var errPaused = errors.New("paused")

// pauseGuard lets no activity start during a pause, and interrupts the long-running ones. Only plans go on.
// It asks the API server and has no watch, since a watch that is down would miss the pause.
type pauseGuard struct {
	interceptor.WorkerInterceptorBase
	brakes interface {
		Paused(context.Context) (*brake.Pause, error)
	}
	reads singleflight.Group
	// clearAt is when a read began that found no pause. A pause is not remembered, so that its end counts at once.
	clearAt atomic.Pointer[time.Time]
}

func (g *pauseGuard) InterceptActivity(_ context.Context, next inbound) inbound {
	return &guardedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, g}
}

// check returns errPaused, or why it cannot tell. A slow answer may date from before a pause, so check then asks again.
// It repeats only once, or an API server that is always slow would stop all work.
func (g *pauseGuard) check(ctx context.Context) error {
	for range 2 {
		if at := g.clearAt.Load(); at != nil && time.Since(*at) < brake.CacheTTL {
			if time.Since(*at) > brake.CacheTTL/2 {
				g.startRead(ctx) // So that the next step need not wait for it.
			}
			break
		}
		if err := g.read(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (g *pauseGuard) startRead(ctx context.Context) <-chan singleflight.Result {
	return g.reads.DoChan("", func() (any, error) {
		ctx, cancel := step.Uninterruptible(ctx, pauseReadTimeout)
		defer cancel()
		began := time.Now()
		pause, err := g.brakes.Paused(ctx)
		if pause != nil {
			return nil, errPaused
		}
		if err == nil {
			g.clearAt.Store(&began)
		}
		return nil, err
	})
}

func (g *pauseGuard) read(ctx context.Context) error {
	select {
	case read := <-g.startRead(ctx):
		if failure, ok := errors.AsType[*step.Failure](read.Err); ok {
			return new(*failure) // A copy, because callers share the failure and the boundary edits it.
		}
		return read.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

type guardedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	guard *pauseGuard
}

func (a *guardedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if activity.GetInfo(ctx).WorkflowType.Name == plan.Workflow {
		return a.Next.ExecuteActivity(ctx, in)
	}
	var result any
	err := a.guard.check(ctx)
	if err == nil {
		ctx, interrupt := context.WithCancelCause(ctx)
		defer interrupt(nil)
		go every(ctx, brake.CacheTTL/2, func() {
			if errors.Is(a.guard.check(ctx), errPaused) {
				interrupt(errPaused)
			}
		})
		if result, err = a.Next.ExecuteActivity(ctx, in); err != nil && errors.Is(context.Cause(ctx), errPaused) {
			err = errPaused
		}
	}
	if errors.Is(err, errPaused) {
		failure := step.Transient(brake.ReasonPaused, "Pawl is paused: `pawl resume` lets it go on")
		failure.RetryAfter = pausedRetry
		return result, failure
	}
	return result, err
}
