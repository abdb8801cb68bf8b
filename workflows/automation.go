package workflows

import (
	"pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	. "pawl.dev/pawl/workflows/engine"
)

// automation leaves the steps to the AutomationRuns, which the trigger creates.
func (a automationFlows) automation() Definition {
	return Definition{Steps: a.automationSteps, Teardown: Bulk("Undo its runs", a.UndoAutomationRuns)}
}

// automationSteps follows the runs even after a bad edit, since the last good revision still runs.
func (a automationFlows) automationSteps(p Pass) bool {
	checked := p.Do(NewCall("Check the spec", a.StoreAutomationRevision, p.Input))
	var stored v1alpha1.AutomationStatus
	_ = checked.Status.Into(&stored) // The step has built it from this type.
	input := automations.FollowInput{Input: p.Input, Revision: stored.Revision}

	var tally automations.Tally
	followed := p.Do(NewCall("Follow its runs", a.FollowAutomationRuns, input).With(BulkOptions()).Into(&tally))
	if tally.Undecided != "" {
		p.Skip("Objects for which spec.for.when fails", tally.Undecided)
	}
	return checked.Done() && followed.Done()
}
