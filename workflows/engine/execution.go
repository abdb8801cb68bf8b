package engine

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// Execution is the Runner on Temporal. Each branch of a pass has its own.
type Execution struct {
	ctx workflow.Context
	*passState
}

// Interrupted reports whether a signal or a newer version of the object has ended the pass.
func (e Execution) Interrupted() bool { return e.interrupted }

// Do implements Runner.
func (e Execution) Do(c Call) Outcome {
	if e.interrupted {
		return Outcome{Line: run.Step{State: run.StepInterrupted}}
	}
	started := workflow.Now(e.ctx)
	e.begin(c.Summary).Started = started
	e.show(e.ctx)
	defer e.show(e.ctx)
	e.calls++
	result, failure := c.Executor(e, c)
	e.calls--

	line := e.line(c.Summary)
	line.Duration = workflow.Now(e.ctx).Sub(started)
	e.note(c, line, result, failure)
	return Outcome{Result: result, Line: *line}
}

// Skip implements Runner.
func (e Execution) Skip(summary, why string) {
	line := e.begin(summary)
	line.State, line.Note = run.StepSkipped, why
	e.skips = append(e.skips, "Skipped \""+summary+"\": "+why)
}

// Report implements Runner.
func (e Execution) Report(result step.Result) { e.sum.Add(result) }

// Parallel implements Runner. Histories depend on the order in which it starts the branches.
func (e Execution) Parallel(branches []func(Runner) bool) bool {
	done, running := true, workflow.NewWaitGroup(e.ctx)
	for _, branch := range branches {
		running.Go(e.ctx, func(ctx workflow.Context) {
			if !branch(Execution{ctx, e.passState}) {
				done = false
			}
		})
	}
	running.Wait(e.ctx)
	return done
}

// Await implements Runner. It fails only when a standalone workflow is cancelled, which the loop then sees.
func (e Execution) Await(condition func() bool) { _ = workflow.Await(e.ctx, condition) }
