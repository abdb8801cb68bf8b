package engine

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
)

// Standalone is a workflow that has no object to read or to report on.
type Standalone struct {
	// Steps returns the work that the signals so far ask for.
	Steps func(run.Wake) Task
	// BestEffort ends the run after a step has failed, and does not try the step again.
	BestEffort bool
}

// Run is the workflow function.
func (s Standalone) Run(ctx workflow.Context, request run.Request) (run.Progress, error) {
	l := &loop{Request: request, root: ctx}
	return l.run(ctx, func(ctx workflow.Context, p *passState) {
		p.target.Ref = l.Object
		p.on(ctx).Run(s.Steps(l.Wake))
		p.settleLines(false)
		l.Wake.Owners, l.Progress.Outcome = nil, p.outcome()
		if s.BestEffort {
			p.interrupted = false
			if l.Progress.Outcome.State.Unfinished() {
				l.Progress.Outcome.State = run.Stalled
			}
		}
	})
}
