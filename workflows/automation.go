package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/automate"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// automations only names the activities. The worker supplies the instance that runs them.
var automations *automate.Activities

// automationWorkflow leaves the steps to the AutomationRuns, which the trigger starts.
func automationWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		// After a bad edit, the last good revision is still the one that runs.
		steps:    regardless(local("Check the spec", automations.StoreAutomationRevision), followRuns),
		teardown: lengthy("Undo its runs", automations.UndoAutomationRuns),
	})
}

func followRuns(ctx workflow.Context, p *pass) bool {
	var tally automate.Tally
	c := call{summary: "Follow its runs", activity: automations.FollowAutomationRuns, output: &tally, timeout: lengthyTimeout, queue: run.QueueBulk}
	if revision, isNew := p.sum.Status["revision"].(string); isNew {
		c.input = step.Input{Target: p.target, Revision: revision}
	}
	done := p.do(ctx, c, callRemote)
	if tally.Undecided != "" {
		p.skip("Objects for which spec.for.when fails", tally.Undecided)
	}
	return done
}
