package e2e

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/activities/automations"
)

// walkAutomations takes an Automation and its run down their paths, for TestRunsReplay.
func (w *workshop) walkAutomations(keep func(name, workflowID string, status enums.WorkflowExecutionStatus)) {
	const completed, failed = enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, enums.WORKFLOW_EXECUTION_STATUS_FAILED
	defer w.serveActivity(func(request automations.CallRequest) (any, error) {
		if request.Input.(map[string]any)["text"] == "bad" {
			return nil, temporal.NewNonRetryableApplicationError("that text will not do", "Bad", nil)
		}
		return request.Input, nil
	})()

	const own = `
- name: own
  retry: {attempts: 2}
  activity: {name: Own, undo: Own, taskQueue: HOME, input: {text: "${object.data.text}"}}`
	subject, run := w.subject("a", "one")
	runID, automationID := "automationrun/"+run.Name, "automation/"+w.home
	w.automate(gatedSteps, heartbeatStep, own)
	w.awaitRequest(run, "text: one")
	w.must("pawl", "approve", runID, "--yes")
	w.awaitReady(run, w.automation)
	keep("automationrun-approved", runID, completed)
	keep("automation-created", automationID, completed)

	w.Patch(subject, `{"data": {"text": "bad"}}`)
	w.awaitRequest(run, "text: bad")
	w.must("pawl", "reject", runID, "--yes")
	assert.Contains(w, w.await(run, "ActivityFailed"), "activity Own failed: that text will not do")
	keep("automationrun-stalled", runID, failed)
	w.await(w.automation, "RunsFailing")
	keep("automation-stalled", automationID, failed)

	w.automate(heartbeatStep, strings.Replace(own, "${object.data.text}", "good", 1))
	w.awaitReady(w.automation)
	keep("automationrun-pruned", runID, completed)
	w.Delete(subject)
	w.awaitGone(run)
	keep("automationrun-undone", runID, completed)

	subject, run = w.subject("b", "good")
	runID = "automationrun/" + run.Name
	w.automate(`
- name: notes
  forEach: "['eu', 'us']"
  onDelete: Delete
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "note-${item}"}}
- name: own
  forEach: steps.notes.map(n, n.item)
  activity: {name: Own, undo: Own, taskQueue: HOME, input: {text: "${item}"}}`)
	w.awaitReady(run, w.automation)
	keep("automationrun-looped", runID, completed)
	w.Delete(subject)
	w.awaitGone(run)
	keep("automationrun-loops-undone", runID, completed)
	w.deleteAndWait(w.automation)
	keep("automation-deleted", automationID, completed)
}
