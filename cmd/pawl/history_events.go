package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// pastRun is a run as `history -o json` prints it.
type pastRun struct {
	runSummary
	// Automation is set for an AutomationRun that is shown with its object.
	Automation string      `json:"automation,omitempty"`
	Events     []pastEvent `json:"events"`
}

type pastEvent struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	// By is the field manager of an edit, if that is certain, or the user who approved.
	By      string    `json:"by,omitempty"`
	Message string    `json:"message"`
	Edit    *run.Edit `json:"edit,omitempty"`
}

// The types of event.
const (
	eventEdit     = "Edit"
	eventWake     = "Wake"
	eventApproval = "Approval"
	eventChange   = "Change"
	eventWait     = "Wait"
	eventFailure  = "Failure"
	eventGap      = "Gap"
	eventEnd      = "End"
)

const longestEvent = 2500

// timeline gathers the events of one run. It reads only the recorded history, so it needs no worker.
type timeline struct {
	events []pastEvent
	now    time.Time
	// queue is the run's own. ownSteps has the scheduled activities that are Pawl's, and not a team's own.
	queue    string
	ownSteps map[int64]bool
	// said has the waits and failures so far. A pass that meets one again does not repeat it.
	said map[string]bool
}

func eventsOf(recorded *history.History) []pastEvent {
	t := timeline{events: []pastEvent{}, ownSteps: map[int64]bool{}, said: map[string]bool{}}
	for _, event := range recorded.GetEvents() {
		t.now = event.GetEventTime().AsTime()
		t.addCause(event)
		t.addStep(event)
		t.addEnd(event)
	}
	return t.events
}

// decoded returns the zero value for payloads that are absent, or hold something else.
func decoded[T any](payloads *common.Payloads) (value T) {
	_ = converter.GetDefaultDataConverter().FromPayloads(payloads, &value)
	return value
}

func (t *timeline) add(kind, by, message string) {
	t.events = append(t.events, pastEvent{
		Time: t.now, Type: kind, By: text.Line(by, longestEvent), Message: text.Line(message, longestEvent),
	})
}

func (t *timeline) addCause(event *history.HistoryEvent) {
	var wake run.Wake
	if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
		t.queue = started.GetTaskQueue().GetName()
		if started.GetContinuedExecutionRunId() == "" { // Otherwise the run before has shown this wake.
			wake = decoded[run.Request](started.GetInput()).Wake
		}
	} else if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED {
		wake.Reason = "it was cancelled in Temporal"
	} else {
		wake = decoded[run.Wake](event.GetWorkflowExecutionSignaledEventAttributes().GetInput())
	}
	for _, edit := range wake.Edits {
		var by string
		if len(edit.Managers) == 1 && !edit.Missed {
			by = edit.Managers[0]
		}
		t.add(eventEdit, by, editSentence(edit))
		added := &t.events[len(t.events)-1]
		added.Time, added.Edit = cmp.Or(edit.At, t.now), &edit
	}
	if wake.Reason != "" && !wake.RetryOnly {
		t.add(eventWake, "", "woken because "+wake.Reason)
	}
}

func editSentence(edit run.Edit) string {
	var parts []string
	if len(edit.Fields) > 0 {
		parts = append(parts, "set "+strings.Join(edit.Fields, ", "))
	}
	if len(edit.Removed) > 0 {
		parts = append(parts, "removed "+strings.Join(edit.Removed, ", "))
	}
	if edit.MoreFields > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", edit.MoreFields))
	}
	sentence := string(edit.Action) + " " + edit.Object.String()
	if edit.Missed {
		sentence += " while Pawl was not watching"
	}
	if len(parts) > 0 {
		sentence += ": " + strings.Join(parts, "; ")
	}
	var names []string
	for _, name := range edit.Managers {
		names = append(names, cmp.Or(name, "unknown"))
	}
	switch {
	case edit.Missed && len(names) > 0:
		sentence += ". Among those who wrote to it meanwhile: " + strings.Join(names, ", ")
	case len(names) > 1:
		sentence += ". These are several edits, by " + strings.Join(names, ", ")
	}
	return sentence
}

func (t *timeline) addStep(event *history.HistoryEvent) {
	marker := event.GetMarkerRecordedEventAttributes()
	scheduled := event.GetActivityTaskScheduledEventAttributes()
	completed := event.GetActivityTaskCompletedEventAttributes()
	failed := event.GetActivityTaskFailedEventAttributes()
	cancelled := event.GetActivityTaskCanceledEventAttributes()
	switch {
	case event.GetWorkflowTaskFailedEventAttributes() != nil,
		event.GetWorkflowTaskTimedOutEventAttributes().GetStartedEventId() > 0:
		t.addGap()
	case scheduled != nil:
		t.ownSteps[event.GetEventId()] = slices.ContainsFunc(run.Queues, func(q run.Queue) bool {
			return q.Name(t.queue) == scheduled.GetTaskQueue().GetName()
		})
	case marker.GetMarkerName() == "LocalActivity":
		t.addResult(decoded[step.Result](marker.GetDetails()["result"]))
		t.addFailure(marker.GetFailure())
	case t.ownSteps[completed.GetScheduledEventId()]:
		t.addResult(decoded[step.Result](completed.GetResult()))
	case t.ownSteps[failed.GetScheduledEventId()]:
		t.addFailure(failed.GetFailure())
	case t.ownSteps[cancelled.GetScheduledEventId()]:
		t.addResult(decoded[step.Result](cancelled.GetDetails()))
	}
}

// addGap marks each place once, however often the task there was interrupted.
func (t *timeline) addGap() {
	if len(t.events) == 0 || t.events[len(t.events)-1].Type != eventGap {
		t.add(eventGap, "", "repeated some steps after an interruption. "+
			"What they had changed before is only in the worker's log")
	}
}

func (t *timeline) addResult(result step.Result) {
	for _, change := range result.Changes {
		if by, approves := strings.CutPrefix(change.Detail, "approved by "); approves {
			t.add(eventApproval, by, "approved "+change.What)
		} else {
			t.add(eventChange, "", change.String())
		}
	}
	if wait := result.Waiting; wait != nil && wait.Reason != run.ReasonWorking {
		t.addOnce(eventWait, "waited ("+wait.Reason+"): "+wait.Message)
	}
}

func (t *timeline) addFailure(recorded *failure.Failure) {
	t.addResult(decoded[step.Result](recorded.GetCanceledFailureInfo().GetDetails()))
	failed := decoded[step.Failure](recorded.GetApplicationFailureInfo().GetDetails())
	t.addResult(failed.Partial)
	if failed.Class == step.ClassPermanent || failed.Class == step.ClassTransient {
		t.addOnce(eventFailure, "failed ("+failed.Reason+"): "+failed.Message)
	}
}

func (t *timeline) addOnce(kind, message string) {
	if !t.said[message] {
		t.said[message] = true
		t.add(kind, "", message)
	}
}

func (t *timeline) addEnd(event *history.HistoryEvent) {
	var result *common.Payloads
	var otherwise string
	switch event.GetEventType() {
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		result, otherwise = event.GetWorkflowExecutionCompletedEventAttributes().GetResult(), "completed"
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		failed := event.GetWorkflowExecutionFailedEventAttributes().GetFailure()
		result, otherwise = failed.GetApplicationFailureInfo().GetDetails(), "failed: "+failed.GetMessage()
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
		result, otherwise = event.GetWorkflowExecutionCanceledEventAttributes().GetDetails(), "cancelled"
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		otherwise = "terminated in Temporal"
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
		otherwise = "continued in the next run"
	default:
		return
	}
	outcome := decoded[run.Progress](result).Outcome
	if outcome.State == "" {
		t.add(eventEnd, "", otherwise)
		return
	}
	// The outcome of a stalled run repeats its last failure.
	t.events = slices.DeleteFunc(t.events, func(e pastEvent) bool {
		_, cause, _ := strings.Cut(e.Message, "): ")
		return e.Type == eventFailure && strings.Contains(outcome.Message, cause)
	})
	t.add(eventEnd, "", fmt.Sprintf("ended as %s (%s): %s", outcome.State, outcome.Reason, outcome.Message))
}

// dropRepeatedEdits shows an edit once for each workflow. A signal may come twice, and a new trigger takes an edit that
// the status does not answer yet for one that nobody saw.
func dropRepeatedEdits(runs []pastRun) {
	shown := map[string]bool{}
	for i, r := range runs {
		runs[i].Events = slices.DeleteFunc(r.Events, func(e pastEvent) bool {
			if e.Edit == nil {
				return false
			}
			subject := r.WorkflowID + " " + e.Edit.Object.ID()
			if e.Edit.Action == run.Deleted { // The next object of that name counts its generations anew.
				maps.DeleteFunc(shown, func(key string, _ bool) bool { return strings.HasPrefix(key, subject+" #") })
			}
			edit, generation := fmt.Sprint(
				subject,
				" ",
				e.Edit.At,
				e.Message,
			), fmt.Sprint(
				subject,
				" #",
				e.Edit.Generation,
			)
			repeated := !e.Edit.Missed && shown[edit] || e.Edit.Missed && shown[generation]
			shown[edit], shown[generation] = true, true
			return repeated
		})
	}
}

func historyText(runs []pastRun) string {
	var blocks []string
	for _, r := range runs {
		heading := r.WorkflowID
		if r.Automation != "" {
			heading = "Automation " + r.Automation + " (" + r.WorkflowID + ")"
		}
		var rows [][]string
		for _, e := range r.Events {
			by := "Pawl"
			if e.Type == eventEdit || e.Type == eventApproval {
				by = cmp.Or(e.By, "(unknown)")
			}
			rows = append(rows, []string{"  " + e.Time.UTC().Format("2006-01-02 15:04:05Z"), by, e.Message})
		}
		heading = text.Line(fmt.Sprintf("%s: %s, run %s", heading, r.Status, r.RunID), longestEvent)
		blocks = append(blocks, heading+"\n"+table(rows))
	}
	return strings.Join(blocks, "\n")
}
