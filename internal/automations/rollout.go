package automations

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

const defaultInFlight = 5

// The reasons of a run that waits for a person or a time, or for the end of a suspension.
const (
	ReasonAwaitsApproval      = "WaitingForApproval"
	ReasonAutomationSuspended = "AutomationSuspended"
	ReasonObjectDeleting      = "WaitingForObjectToGo"
	ReasonAwaitsTime          = "WaitingForTime"
	ReasonNotReady            = "WaitingForObject"
	ReasonUnmanaged           = "Unmanaged"
)

// RunState is how a run is doing on its revision.
type RunState int

// The states of a run.
const (
	Working RunState = iota
	Done
	// Waiting may end by itself. Parked needs a person, so it does not count towards maxInFlight.
	Waiting
	Parked
	// Held is Parked for an undo that waits for a confirmation, or for the end of a protection.
	Held
	Failing
)

// StateOf reads a run's status.
func StateOf(r *v1alpha1.AutomationRun) RunState {
	ready := status.Ready(r.Status.RunStatus)
	switch {
	case r.Spec.Suspend:
		return Parked
	case ready.ObservedGeneration != r.Generation, ready.Reason == run.ReasonWorking:
		return Working
	case ready.Status == metav1.ConditionTrue:
		return Done
	case ready.Reason == string(object.RecordLost) && object.Deleting(r):
		return Held
	}
	switch ready.Reason {
	case ReasonAwaitsApproval, kubeconfig.ReasonMissing, step.ReasonAwaitsMerge:
		// A step's wait gives the run its reason, even beside a step that has failed.
		if !object.Deleting(r) && slices.ContainsFunc(r.Status.Steps, hasFailed) {
			return Failing
		}
		return Parked
	case ReasonAutomationSuspended, ReasonObjectDeleting, ReasonAwaitsTenant, ReasonUnmanaged, string(object.Cancelled):
		return Parked
	case step.ReasonDeletionHeld, string(object.Protected):
		return Held
	case ReasonNotReady, ReasonAwaitsTime, "WaitingForCall", "WaitingForDeletion":
		return Waiting
	}
	return Failing
}

func hasFailed(s v1alpha1.AutomationStepStatus) bool { return s.State == string(run.StepFailed) }

// AsksForApproval reports whether a run has answered its latest spec and replay with a request for approval.
func AsksForApproval(obj v1alpha1.Object) bool {
	reported := *obj.GetRunStatus()
	hold, _ := object.HoldOn(obj, object.AutomationRun.RefTo(obj), false)
	return status.Ready(reported).Reason == ReasonAwaitsApproval && hold == "" &&
		reported.ObservedGeneration == obj.GetGeneration() && reported.LastHandledReplay == object.ReplayRequest(obj)
}

// AwaitsMerge reports whether a run waits for someone to merge a pull request.
func AwaitsMerge(r *v1alpha1.AutomationRun) bool {
	return StateOf(r) == Parked && status.Ready(r.Status.RunStatus).Reason == step.ReasonAwaitsMerge
}

// WasEnded reports whether Pawl itself deleted a run, because it was no longer wanted.
func WasEnded(r *v1alpha1.AutomationRun) bool { return r.Annotations[v1alpha1.AnnotationEnded] != "" }

// AwaitsHandOver reports whether Pawl deleted a run and the teardown limit holds it. If its object matches again, the
// run can hand everything to its successor.
func AwaitsHandOver(r *v1alpha1.AutomationRun) bool { return object.IsTeardownHeld(r) && WasEnded(r) }

// OutlastsAutomation reports whether a deleted run has undone all that it may without a person.
func OutlastsAutomation(r *v1alpha1.AutomationRun) bool {
	state := StateOf(r)
	isUnmanaged := state == Parked && status.Ready(r.Status.RunStatus).Reason == ReasonUnmanaged
	return object.Deleting(r) && (state == Held || isUnmanaged)
}

// Rollout is the state of an Automation's runs. The trigger acts on it, and the Automation's own run reports it.
type Rollout struct {
	Counts v1alpha1.AutomationRunCounts
	// Working counts the runs that have not reported on their revision yet.
	Working int
	// Next are the runs that may be given the revision now.
	Next []*v1alpha1.AutomationRun
	// Admits is how many newly matching objects may get a run now.
	Admits int
	// Failing are the runs that fail, sorted by name.
	Failing []*v1alpha1.AutomationRun
	// Broken and Holding are the runs on trial that fail and that wait. See isOnTrial.
	Broken, Holding []*v1alpha1.AutomationRun
	// Held are the runs whose undo is held, sorted by name.
	Held []*v1alpha1.AutomationRun
	// Paused is set while more runs are broken than maxFailures allows.
	Paused bool

	// oldFailing, oldHealthy and oldCutOff are the runs on an earlier revision.
	oldFailing, oldHealthy, oldCutOff []*v1alpha1.AutomationRun
	inFlight                          int
	// recovering is set while a run that was failing works on the new revision.
	recovering bool
}

// RolloutOf works out the rollout from the runs and from the number of newly matching objects that have no run yet. It
// keeps no state, so a rollout survives a restart.
func RolloutOf(rev string, limits v1alpha1.AutomationRollout, runs []*v1alpha1.AutomationRun, newcomers int) Rollout {
	r := Rollout{Counts: v1alpha1.AutomationRunCounts{Total: int32(len(runs))}}
	byName := func(a, b *v1alpha1.AutomationRun) int { return strings.Compare(a.Name, b.Name) }
	for _, ar := range slices.SortedFunc(slices.Values(runs), byName) {
		r.classify(ar, rev)
	}
	room := max(0, int(cmp.Or(limits.MaxInFlight, defaultInFlight))-r.inFlight)
	r.Paused = len(r.oldHealthy)+len(r.oldCutOff)+newcomers > 0 && len(r.Broken) > int(limits.MaxFailures)
	// Runs that already fail go first, and alone: the edit may fix them, and cannot harm them.
	r.Next = r.oldFailing
	if !r.Paused && !r.recovering && len(r.oldFailing) == 0 {
		r.Next = slices.Concat(r.oldHealthy, r.oldCutOff)
	}
	r.Next = r.Next[:min(len(r.Next), room)]
	if !r.Paused && r.Counts.Outdated == 0 {
		r.Admits = min(newcomers, room)
	}
	return r
}

// HeldUntil returns when the first of the runs that hold a place ends its wait, or zero if none has a known end.
func (r *Rollout) HeldUntil() (first time.Time) {
	for _, holding := range r.Holding {
		if until := holding.Status.WaitingUntil; until != nil && (first.IsZero() || until.Time.Before(first)) {
			first = until.Time
		}
	}
	return first
}

// IsNewMatch reports whether an object without a run matches only because of an edit that is still rolling out. The
// first revision reaches all its objects at once, and so does a revision that has been rolled out.
func IsNewMatch(obj metav1.Object, a *v1alpha1.Automation, revision string, stored metav1.Time) bool {
	rolledOut := a.Status.RolledOutRevision
	return rolledOut != "" && rolledOut != revision && !obj.GetCreationTimestamp().After(stored.Time)
}

func (r *Rollout) classify(ar *v1alpha1.AutomationRun, revision string) {
	state, current := StateOf(ar), ar.Spec.Revision == revision
	r.count(ar, state, current)
	switch {
	case !current && object.Deleting(ar):
	case !current && isCutOff(ar):
		r.oldCutOff = append(r.oldCutOff, ar)
	case !current && state == Failing:
		r.oldFailing = append(r.oldFailing, ar)
	case !current:
		r.oldHealthy = append(r.oldHealthy, ar)
	case state == Working:
		r.inFlight++
		r.recovering = r.recovering || ar.Status.SucceededRevision != revision && wasFailing(ar)
	case state == Waiting && isOnTrial(ar):
		r.inFlight++
		r.Holding = append(r.Holding, ar)
	case state == Failing && isOnTrial(ar) && !isCutOff(ar):
		r.Broken = append(r.Broken, ar)
	}
}

// isOnTrial reports whether a failure of the run would be its revision's fault: the run has yet to succeed on the
// revision, and either it worked on an earlier one, or this revision made its object match.
func isOnTrial(r *v1alpha1.AutomationRun) bool {
	succeeded, revision := r.Status.SucceededRevision, r.Spec.Revision
	return succeeded != revision && (succeeded != "" || r.Annotations[v1alpha1.AnnotationBroughtInBy] == revision)
}

// isCutOff reports whether a run cannot reach its workload cluster, which says nothing about its revision.
func isCutOff(r *v1alpha1.AutomationRun) bool {
	reason := status.Ready(r.Status.RunStatus).Reason
	return reason == kubeconfig.ReasonUnreachable || reason == kubeconfig.ReasonDenied
}

// wasFailing reports whether a run's last report, on any revision, was a failure.
func wasFailing(r *v1alpha1.AutomationRun) bool {
	earlier := *r
	earlier.Generation = status.Ready(r.Status.RunStatus).ObservedGeneration
	return earlier.Generation > 0 && StateOf(&earlier) == Failing
}

func (r *Rollout) count(ar *v1alpha1.AutomationRun, state RunState, current bool) {
	if !current && !object.Deleting(ar) {
		r.Counts.Outdated++
	}
	switch {
	case state == Working:
		r.Working++
	case state == Done && current:
		r.Counts.Done++
	case state == Waiting, state == Parked:
		r.Counts.Waiting++
	case state == Held:
		r.Counts.Held++
		r.Held = append(r.Held, ar)
	case state == Failing:
		r.Counts.Failing++
		r.Failing = append(r.Failing, ar)
	}
}
