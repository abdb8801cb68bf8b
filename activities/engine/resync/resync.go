// Package resync finds the objects that need a run at their resync. A check is a whole pass in a read-only context.
package resync

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

const (
	// Timeout ends the check of one object, which then gets a run.
	Timeout = 30 * time.Second
	// HeadStart is the longest that a check waits for the one before it. So checks run one at a time and leave room
	// for the runs, and yet one that hangs delays no other for long.
	HeadStart = 500 * time.Millisecond
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	// Pass is workflows.Activities.Check, which cannot be imported because workflows imports this package.
	Pass func(context.Context, step.Target) (unchanged bool, stoppedAt string)
}

// CheckObjects writes nothing. Its output says why an object needs a run, by workflow ID.
func (a *Activities) CheckObjects(ctx context.Context, objects []run.BatchObject) (step.Result, error) {
	verdicts := make([]string, len(objects))
	var checks sync.WaitGroup
	for i, obj := range objects {
		ended := make(chan struct{})
		checks.Go(func() {
			defer close(ended)
			verdicts[i] = a.check(ctx, obj)
		})
		select {
		case <-ended:
		case <-time.After(HeadStart):
		}
	}
	checks.Wait()
	if ctx.Err() != nil {
		return step.Result{}, ctx.Err() // A pause or a worker that stops says nothing about the objects.
	}
	runs := map[string]string{}
	for i, why := range verdicts {
		if why != "" {
			runs[objects[i].ID()] = why
		}
	}
	return step.Result{Output: runs}, nil
}

// check returns "" only if a run would do nothing. The verdict repeats no message, since the run will report the cause.
func (a *Activities) check(ctx context.Context, obj run.BatchObject) (why string) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "A check has panicked",
				"checked", obj.ID(), "panic", cause, "stack", string(debug.Stack()))
			why = "its check has panicked"
		}
	}()
	if batch := limiter.CallerOf(ctx); batch != nil {
		// The breakers tell a host that is down from one object that fails by who has called.
		ctx = limiter.WithCaller(ctx, &limiter.Caller{Breakers: batch.Breakers, Object: obj.ID(), Kind: obj.Kind})
	}
	ctx, cancel := step.ReadOnly(ctx)
	defer cancel()
	// A deadline would count against the host that is being called at that moment.
	defer time.AfterFunc(Timeout, cancel).Stop()
	unchanged, stoppedAt := a.Pass(ctx, step.Target{Ref: obj.Ref, ListVersion: obj.ListVersion})
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, step.ErrReadOnly):
		return stoppedAt + ": it has something to write"
	case cause != nil:
		return stoppedAt + ": it takes too long for a check"
	case !unchanged:
		return stoppedAt + ": it fails, waits or warns"
	}
	return ""
}
