package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/lifecycle"
	"pawl.dev/pawl/internal/run"
)

// serving runs a kind's usual steps for an object that is deleted, and whose teardown cannot start yet.
// No other task may run beside it.
func serving(steps task) task {
	return func(ctx workflow.Context, p *pass) bool {
		p.target.Serving = true
		done := steps(ctx, p)
		p.target.Serving = false
		return done
	}
}

// serve does the work that a hold leaves, and returns the state to report with the hold's own reason.
func (l *loop) serve(ctx workflow.Context, p *pass, snapshot lifecycle.Snapshot) run.State {
	if !snapshot.Serves || l.kind.serve == nil {
		return run.Stalled
	}
	l.supervise(ctx, p, serving(l.kind.serve), snapshot)
	if p.outcome().State == run.Retrying {
		return run.Retrying
	}
	return run.Stalled
}
