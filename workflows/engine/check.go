package engine

import (
	"context"

	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// Check makes the pass of a resync outside Temporal, one step at a time, in a context from step.ReadOnly.
// It reports whether the pass got to its end with nothing to do or to say, and the summary of its last step.
func (w Workflow) Check(ctx context.Context, target step.Target) (unchanged bool, stoppedAt string) {
	c := &checker{ctx: ctx, passState: &passState{progress: &run.Progress{}}}
	var snapshot lifecycle.Snapshot
	begin := NewCall("Read "+target.String(), w.Lifecycle.BeginPass, step.Input{Target: target})
	if !c.Do(begin.Into(&snapshot)).Done() || snapshot.Deleting || snapshot.Hold != "" {
		return false, c.latest
	}
	if snapshot.Gone {
		return true, c.latest
	}
	c.target, c.progress.Replay = snapshot.Target, snapshot.Replay
	if !(Pass{Runner: c, Input: step.Input{Target: c.target}}).Run(w.Steps) {
		return false, c.latest
	}
	report := c.report(c.outcome(), run.Wake{Reason: run.Resync}, "")
	return c.Do(NewCall("Report the status", w.Lifecycle.ReportStatus, report)).Done(), c.latest
}

// checker is the Runner for checks. It runs no step after the first that calls for a run.
type checker struct {
	ctx context.Context
	*passState
	latest  string
	stopped bool
}

func (c *checker) Do(call Call) Outcome {
	if !c.stopped {
		c.latest = call.Summary
		result, err := call.direct(c.ctx)
		c.stopped = err != nil || c.ctx.Err() != nil || result.Waiting != nil ||
			len(result.Changes)+len(result.Warnings) > 0
		if !c.stopped {
			line := c.begin(call.Summary)
			c.note(call, line, result, nil)
			return Outcome{Result: result, Line: *line}
		}
	}
	return Outcome{Line: run.Step{State: run.StepInterrupted}}
}

func (c *checker) Skip(summary, why string) { Execution{passState: c.passState}.Skip(summary, why) }

func (c *checker) Report(result step.Result) { c.sum.Add(result) }

func (c *checker) Parallel(branches []func(Runner) bool) bool { return inTurn(c, branches) }

// Await cannot wait for a later branch, and leaves such a pass to a run.
func (c *checker) Await(condition func() bool) { c.stopped = c.stopped || !condition() }
