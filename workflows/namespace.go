package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// namespaceWorkflow fills or repairs one namespace, ahead of any rollout. It has no object to report on and does not back off:
// what it cannot do, each owner's own run finds, retries and reports.
func namespaceWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	l := &loop{Request: request}
	if err := l.listen(ctx); err != nil {
		return l.Progress, err
	}
	for l.signals.Len() > 0 || len(l.Wake.Owners) > 0 {
		for wake := (run.Wake{}); l.signals.ReceiveAsync(&wake); wake = (run.Wake{}) {
			// The latest order counts, as that is the one for the namespace as it is now.
			l.Wake.Owners = slices.DeleteFunc(l.Wake.Owners, func(owner object.Ref) bool { return slices.Contains(wake.Owners, owner) })
			l.Progress.Reason, l.Wake.Owners = wake.Reason, append(l.Wake.Owners, wake.Owners...)
		}
		if historyIsLong(ctx) {
			return l.Progress, l.continueAsNew(ctx)
		}
		l.Progress.Passes++
		p := &pass{progress: &l.Progress, interruptible: ctx}
		for _, owner := range l.Wake.Owners {
			input := step.Input{Target: step.Target{Ref: owner}, Namespace: request.Object.Name}
			p.do(ctx, call{summary: "Copy for " + owner.Whole().String(), activity: copies.SyncNamespace, input: input}, callLocalFirst)
		}
		p.settleLines(false)
		l.Wake.Owners, l.Progress.Outcome = nil, p.outcome()
	}
	if l.Progress.Outcome.State.Unfinished() {
		l.Progress.Outcome.State = run.Stalled
	}
	return l.finish()
}
