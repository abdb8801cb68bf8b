package engine

import (
	"context"
	"encoding/json"

	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// DryRun takes a visitor through a task outside Temporal, one step at a time.
// It returns the sum of the steps' results, and whether all got done.
func DryRun(work Task, target step.Target, visitor preview.Visitor) (step.Result, bool) {
	runner := &dryRunner{visitor: visitor}
	done := Pass{Runner: runner, Input: step.Input{Target: target, DryRun: true}}.Run(work)
	return runner.sum, done
}

// dryRunner is the Runner for plans.
type dryRunner struct {
	visitor preview.Visitor
	sum     step.Result
}

func (d *dryRunner) Do(c Call) Outcome {
	result, done := d.visitor.Do(c.Summary, c.direct)
	d.sum.Add(result)
	if !done {
		return Outcome{Result: result, Line: run.Step{State: run.StepFailed}}
	}
	return Outcome{Result: result, Line: run.Step{State: run.StepDone}}
}

func (d *dryRunner) Skip(summary, why string) { d.visitor.Skip(summary, why) }

func (d *dryRunner) Report(result step.Result) { d.sum.Add(result) }

func (d *dryRunner) Parallel(branches []func(Runner) bool) bool { return inTurn(d, branches) }

// Await returns at once. The branches run in order, so a branch can wait only for earlier branches.
func (*dryRunner) Await(func() bool) {}

// direct runs the call's activity outside Temporal.
func (c Call) direct(ctx context.Context) (step.Result, error) {
	result, err := c.invoke(ctx)
	if err != nil || c.output == nil {
		return result, err
	}
	// The output takes the same way through JSON as it does in a history.
	encoded, err := json.Marshal(result.Output)
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(encoded, c.output)
}

// inTurn runs independent branches one after another.
func inTurn(runner Runner, branches []func(Runner) bool) bool {
	done := true
	for _, branch := range branches {
		done = branch(runner) && done
	}
	return done
}
