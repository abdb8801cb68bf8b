// Package status turns the outcome of a pass into an object's status, following kstatus.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// MaxChanges is how many changes status.lastRun lists.
const MaxChanges = 20

// EarlierRepairs is how many times status.lastRun.earlierRepairs lists.
const EarlierRepairs = 2

const maxMessage = 2000

// Report is what a run has to say about its object.
type Report struct {
	Target  step.Target `json:"target"`
	Outcome run.Outcome `json:"outcome"`
	Wake    run.Wake    `json:"wake"`
	RunID   string      `json:"runID"`
	Replay  string      `json:"replay,omitempty"`
	Changes []string    `json:"changes,omitempty"`

	// The rest is merged from the results of the pass's steps.
	Conditions []step.Condition         `json:"conditions,omitempty"`
	Fields     step.Status              `json:"fields,omitzero"`
	Watched    []v1alpha1.WatchedObject `json:"watched,omitempty"`
	Held       []v1alpha1.HeldAction    `json:"held,omitempty"`
	Warnings   []step.Warning           `json:"warnings,omitempty"`
	Policy     v1alpha1.DeletionPolicy  `json:"policy,omitempty"`
	RenewAt    time.Time                `json:"renewAt,omitzero"`
	NewInput   bool                     `json:"newInput,omitempty"`
}

// Apply returns the status after the report. Applying a report twice changes nothing more.
func Apply(current v1alpha1.RunStatus, report Report, now time.Time) v1alpha1.RunStatus {
	next := *current.DeepCopy()
	if report.Outcome.State == run.Working {
		// An earlier outcome for this generation, good or bad, says more than "working".
		if next.ObservedGeneration != report.Target.Generation {
			setConditions(&next, report, now)
		}
		return next
	}
	setConditions(&next, report, now)
	if report.Outcome.Reason != step.ReasonSettingsDiffer {
		next.Fingerprint = cmp.Or(report.Wake.Fingerprint, next.Fingerprint)
	}
	next.LastHandledReplay = report.Replay
	next.RenewAt = nil
	if !report.RenewAt.IsZero() {
		next.RenewAt = &metav1.Time{Time: report.RenewAt}
	}
	next.Watched = slices.SortedFunc(slices.Values(report.Watched), func(a, b v1alpha1.WatchedObject) int {
		byID := strings.Compare(object.WatchedRef(a).ID(), object.WatchedRef(b).ID())
		return cmp.Or(strings.Compare(a.KubeConfig, b.KubeConfig), byID,
			strings.Compare(a.Fields, b.Fields), strings.Compare(a.Selector, b.Selector))
	})
	byID := func(a, b v1alpha1.HeldAction) int { return strings.Compare(a.ID, b.ID) }
	next.Held = slices.SortedFunc(slices.Values(report.Held), byID)
	if next.LastRun != nil && next.Fingerprint != current.Fingerprint {
		next.LastRun.EarlierRepairs = nil
	}
	if len(report.Changes) > 0 && !isRecorded(next.LastRun, report.RunID, report.Changes) {
		next.LastRun = &v1alpha1.LastRun{
			RunID: report.RunID, Reason: report.Wake.Reason, Time: metav1.NewTime(now), Changes: report.Changes,
		}
		if last := current.LastRun; next.Fingerprint == current.Fingerprint && repeatsRepair(last, report) {
			times := append(slices.Clone(last.EarlierRepairs), last.Time)
			next.LastRun.EarlierRepairs = times[max(0, len(times)-EarlierRepairs):]
		}
	}
	return next
}

// repeatsRepair finds a repair that repeats in git, Vault or an API, where the trigger cannot see the damage.
func repeatsRepair(last *v1alpha1.LastRun, report Report) bool {
	unasked := []string{run.Resync, run.RepairRepeats, run.RepairLasts}
	// Steps that run side by side end in any order.
	sorted := func(changes []string) []string { return slices.Sorted(slices.Values(changes)) }
	return last != nil && last.RunID != report.RunID && !report.NewInput && slices.Contains(unasked, last.Reason) &&
		slices.Contains(unasked, report.Wake.Reason) && slices.Equal(sorted(last.Changes), sorted(report.Changes))
}

func isRecorded(last *v1alpha1.LastRun, runID string, changes []string) bool {
	return last != nil && last.RunID == runID && slices.Equal(last.Changes, changes)
}

func setConditions(status *v1alpha1.RunStatus, report Report, now time.Time) {
	status.ObservedGeneration, status.WaitingUntil = report.Target.Generation, nil
	if until := report.Outcome.Until; !until.IsZero() {
		status.WaitingUntil = new(metav1.NewTime(until).Rfc3339Copy())
	}
	set := func(conditionType string, isTrue bool) {
		condition := metav1.Condition{
			Type: conditionType, Status: metav1.ConditionFalse, Reason: report.Outcome.Reason,
			ObservedGeneration: report.Target.Generation, LastTransitionTime: metav1.NewTime(now),
		}
		if isTrue {
			condition.Status = metav1.ConditionTrue
		}
		if isTrue || conditionType == v1alpha1.ConditionReady {
			condition.Message = text.Line(report.Outcome.Message, maxMessage)
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	state := report.Outcome.State
	set(v1alpha1.ConditionReady, state == run.Ready)
	set(v1alpha1.ConditionReconciling, state.Unfinished())
	set(v1alpha1.ConditionStalled, state == run.Stalled || state == run.Cancelled)
	for _, c := range report.Conditions {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: c.Type, Status: c.Status, Reason: c.Reason, Message: text.Line(c.Message, maxMessage),
			ObservedGeneration: report.Target.Generation, LastTransitionTime: metav1.NewTime(now),
		})
	}
}

// Event is a Kubernetes event about an object.
type Event struct{ Type, Reason, Message string }

// EventFor returns the event for a change of status, and whether the change is worth an event.
func EventFor(before, after v1alpha1.RunStatus, outcome run.Outcome) (Event, bool) {
	event := Event{Type: corev1.EventTypeNormal, Reason: outcome.Reason, Message: outcome.Message}
	if outcome.State == run.Retrying || outcome.State == run.Stalled {
		event.Type = corev1.EventTypeWarning
	}
	last := after.LastRun
	changed := last != nil && !isRecorded(before.LastRun, last.RunID, last.Changes)
	if changed && outcome.State == run.Ready {
		event.Message += ": " + strings.Join(last.Changes, ", ")
		if len(last.EarlierRepairs) > 0 {
			event = Event{Type: corev1.EventTypeWarning, Reason: run.ReasonRepairRepeats, Message: "Two resyncs have " +
				"made the same change, so something may keep undoing it: " + strings.Join(last.Changes, ", ")}
		}
		return event, true
	}
	was, is := Ready(before), Ready(after)
	return event, outcome.State != run.Working && (was.Reason != is.Reason || was.Message != is.Message)
}

// Ready returns the Ready condition, which is Unknown until a run has reported.
func Ready(status v1alpha1.RunStatus) metav1.Condition {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionUnknown}
}

// Stalled reports whether nothing more happens until something changes.
func Stalled(status v1alpha1.RunStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled)
}

// Unfinished reports whether a run should be open for the object.
func Unfinished(status v1alpha1.RunStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling)
}

// BlockedSince returns from when an object that is not Ready counts towards being stuck. A wait with a known end counts
// from that end.
func BlockedSince(status v1alpha1.RunStatus) time.Time {
	return cmp.Or(status.WaitingUntil, new(Ready(status).LastTransitionTime)).Time
}

// State is how an object is doing, in one word.
type State string

// The states of an object.
const (
	// StateStalled means that someone must change something.
	StateStalled State = "Stalled"
	// StateBlocked means that the run is retrying or waiting.
	StateBlocked State = "Blocked"
	// StatePending means that no run has reported on the latest spec or request yet.
	StatePending     State = "Pending"
	StateProgressing State = "Progressing"
	StateCancelled   State = "Cancelled"
	StateSuspended   State = "Suspended"
	StateReady       State = "Ready"
)

// States lists every state, the most urgent first.
var States = []State{
	StateStalled, StateBlocked, StatePending, StateProgressing, StateCancelled, StateSuspended, StateReady,
}

// StateOf compares the status with the current spec and requests, so an outdated status never passes for Ready.
func StateOf(obj v1alpha1.Object, ref object.Ref) State {
	reported := *ref.StatusOf(obj)
	reason := Ready(reported).Reason
	hold, _ := object.HoldOn(obj, ref, false)
	switch {
	case hold == object.Cancelled:
		return StateCancelled
	case hold == object.Suspended:
		return StateSuspended
	case reason == "" || reason == string(object.Cancelled),
		reported.ObservedGeneration != obj.GetGeneration(), justConfirmed(obj, reported):
		return StatePending
	case Unfinished(reported) && reason == run.ReasonWorking:
		return StateProgressing
	case Unfinished(reported):
		return StateBlocked
	case Stalled(reported):
		return StateStalled
	case reported.LastHandledReplay != object.ReplayRequest(obj):
		return StatePending
	}
	return StateReady
}

// TornDown reports whether the workflow that ref names has nothing left to do for a deleted object. A workflow that
// does a part of the work holds no finalizer. If it ran again, it could write a record just as the object goes.
func TornDown(obj v1alpha1.Object, ref object.Ref) bool {
	reported := ref.StatusOf(obj)
	return object.Released(obj) || ref != ref.Parent() && object.Deleting(obj) &&
		Ready(*reported).Reason == run.ReasonDeleted && reported.ObservedGeneration == obj.GetGeneration() &&
		reported.LastHandledReplay == object.ReplayRequest(obj)
}

// Answered reports whether a run has finished with the object's current spec and requests.
func Answered(obj v1alpha1.Object, ref object.Ref) bool {
	reported := ref.StatusOf(obj)
	hold, _ := object.HoldOn(obj, ref, false)
	return object.Released(obj) || (reported.ObservedGeneration == obj.GetGeneration() && !Unfinished(*reported) &&
		reported.LastHandledReplay == object.ReplayRequest(obj) && !justConfirmed(obj, *reported) &&
		(hold == object.Cancelled) == (Ready(*reported).Reason == string(object.Cancelled)))
}

// justConfirmed reports whether the status still asks for a confirmation that has been given.
func justConfirmed(obj v1alpha1.Object, reported v1alpha1.RunStatus) bool {
	return Ready(reported).Reason == string(object.TeardownHeld) && !object.IsTeardownHeld(obj)
}
