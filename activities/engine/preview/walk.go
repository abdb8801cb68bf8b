package preview

import (
	"context"
	"errors"
	"fmt"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// Visitor takes the place of Temporal for the steps of a workflow.
type Visitor interface {
	// Do runs a step, and reports whether it got done.
	Do(summary string, activity func(context.Context) (step.Result, error)) (step.Result, bool)
	Skip(summary, why string)
}

// walk is one trip through the steps of one run.
type walk struct {
	ctx context.Context
	job *job
}

func (w *walk) Skip(summary, why string) { w.job.record(summary, step.Result{}, nil, []string{why}) }

func (w *walk) Do(summary string, activity func(context.Context) (step.Result, error)) (step.Result, bool) {
	ctx, remarks := plan.WithRemarks(w.ctx)
	result, err := activity(ctx)
	notes, standIns := remarks.Take()
	w.job.standIns = append(w.job.standIns, standIns...)
	w.job.record(summary, result, err, notes)
	return result, err == nil && result.Waiting == nil
}

// guarded keeps a fault in one object's steps from ending the worker.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(err, fmt.Errorf("its steps cannot be walked: %v", cause))
		}
	}()
	return work()
}
