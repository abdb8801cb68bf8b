package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// resolutionWorkflow resolves all Operators together. There is one for the whole cluster, so no two resolutions race,
// and the signals that come during one make one more. It has no object: it answers in a record, and each Operator's run reports its part.
func resolutionWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	l := &loop{Request: request, root: ctx}
	if err := l.listen(ctx); err != nil {
		return l.Progress, err
	}
	for ctx.Err() == nil {
		l.takeSignals()
		if historyIsLong(ctx) {
			return l.Progress, l.continueAsNew(ctx)
		}
		l.Progress.Passes++
		p := &pass{target: step.Target{Ref: request.Object}, progress: &l.Progress, interruptible: ctx}
		remote("Resolve all Operators", operators.ResolveOperators)(ctx, p)
		l.Progress.Outcome = p.outcome()
		switch {
		case p.interrupted || l.signalled():
		case l.Progress.Outcome.State.Unfinished():
			l.backOff(ctx, p)
		default:
			return l.finish()
		}
	}
	return l.Progress, ctx.Err()
}
