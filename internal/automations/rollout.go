package automations

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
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

// Standing is how a run is doing on the revision that it has been given.
type Standing int

// The standings.
const (
	Working Standing = iota
	Done
	// Waiting may end by itself. Parked takes a person, so it holds no place in a rollout.
	Waiting
	Parked
	// Held is Parked for an undo that waits for a confirmation, or for the end of a protection.
	Held
	Failing
)

// StandingOf reads a run's status.
func StandingOf(r *v1alpha1.AutomationRun) Standing {
	ready := status.Ready(r.Status.RunStatus)
	switch {
	case r.Spec.Suspend:
		return Parked
	case ready.ObservedGeneration != r.Generation, ready.Reason == run.ReasonWorking:
		return Working
	case ready.Status == "True":
		return Done
	case slices.Contains([]string{ReasonAwaitsApproval, ReasonAutomationSuspended, ReasonObjectDeleting, string(object.Cancelled)}, ready.Reason),
		ready.Reason == ReasonAwaitsTenant, ready.Reason == ReasonUnmanaged:
		return Parked
	case ready.Reason == step.ReasonDeletionHeld, ready.Reason == string(object.Protected),
		ready.Reason == string(object.RecordLost) && object.Deleting(r):
		return Held
	case ready.Reason == ReasonNotReady, ready.Reason == ReasonAwaitsTime, ready.Reason == "WaitingForCall", ready.Reason == "WaitingForDeletion":
		return Waiting
	}
	return Failing
}

// WasEnded reports whether Pawl itself deleted a run, because it was no longer wanted.
func WasEnded(r *v1alpha1.AutomationRun) bool { return r.Annotations[v1alpha1.AnnotationEnded] != "" }

// AwaitsHandOver reports whether only the limit on teardowns keeps a run from handing everything to the next one,
// once its object is wanted again.
func AwaitsHandOver(r *v1alpha1.AutomationRun) bool { return object.IsTeardownHeld(r) && WasEnded(r) }

// OutlastsAutomation reports whether a deleted run has undone all that it may without a person.
func OutlastsAutomation(r *v1alpha1.AutomationRun) bool {
	standing := StandingOf(r)
	isUnmanaged := standing == Parked && status.Ready(r.Status.RunStatus).Reason == ReasonUnmanaged
	return object.Deleting(r) && (standing == Held || isUnmanaged)
}

// Rollout is where the runs of an Automation stand. The trigger acts on it, and the Automation's own run reports it.
type Rollout struct {
	Counts v1alpha1.AutomationRunCounts
	// Working counts the runs that have not reported on their revision yet.
	Working int
	// Next are the runs that may be given the revision now.
	Next []*v1alpha1.AutomationRun
	// Admits is how many of the objects that the revision brings in may get a run now.
	Admits int
	// Failing are the runs that fail, by name. Broken are those of them that are on trial, and Holding those on trial that wait.
	Failing, Broken, Holding []*v1alpha1.AutomationRun
	// Held are the runs whose undo is held, by name.
	Held []*v1alpha1.AutomationRun
	// Paused is set while too many are broken for more to be given the revision.
	Paused bool

	// mendable and healthy are on an earlier revision.
	mendable, healthy []*v1alpha1.AutomationRun
	inFlight          int
	mending           bool
}

// RolloutOf depends on nothing but the runs, and the number of objects that the revision has yet to bring in, so that it goes on after a restart.
func RolloutOf(revision string, limits v1alpha1.AutomationRollout, runs []*v1alpha1.AutomationRun, newcomers int) Rollout {
	r := Rollout{Counts: v1alpha1.AutomationRunCounts{Total: int32(len(runs))}}
	for _, each := range slices.SortedFunc(slices.Values(runs), func(a, b *v1alpha1.AutomationRun) int { return strings.Compare(a.Name, b.Name) }) {
		r.place(each, revision)
	}
	room := max(0, int(cmp.Or(limits.MaxInFlight, defaultInFlight))-r.inFlight)
	r.Paused = len(r.healthy)+newcomers > 0 && len(r.Broken) > int(limits.MaxFailures)
	// Those that fail already go first, and alone: an edit may be their cure, and cannot harm them.
	if r.Next = r.mendable; !r.Paused && !r.mending && len(r.mendable) == 0 {
		r.Next = r.healthy
	}
	r.Next = r.Next[:min(len(r.Next), room)]
	if !r.Paused && r.Counts.Outdated == 0 {
		r.Admits = min(newcomers, room)
	}
	return r
}

// IsNewcomer reports whether an object without a run is one that an edit brings in. A first revision reaches all its objects at once,
// and so does any once it has been rolled out.
func IsNewcomer(obj metav1.Object, a *v1alpha1.Automation, revision string, stored metav1.Time) bool {
	return a.Status.RolledOutRevision != "" && a.Status.RolledOutRevision != revision && !obj.GetCreationTimestamp().After(stored.Time)
}

func (r *Rollout) place(each *v1alpha1.AutomationRun, revision string) {
	standing, current := r.count(each, revision), each.Spec.Revision == revision
	switch {
	case !current && object.Deleting(each):
	case !current && standing == Failing:
		r.mendable = append(r.mendable, each)
	case !current:
		r.healthy = append(r.healthy, each)
	case standing == Working:
		r.inFlight++
		r.mending = r.mending || each.Status.SucceededRevision != revision && wasFailing(each)
	case standing == Waiting && isOnTrial(each):
		r.inFlight++
		r.Holding = append(r.Holding, each)
	case standing == Failing && isOnTrial(each):
		r.Broken = append(r.Broken, each)
	}
}

// isOnTrial reports whether a run has yet to succeed on its revision, and worked on an earlier one or was brought in by this one.
func isOnTrial(r *v1alpha1.AutomationRun) bool {
	succeeded := r.Status.SucceededRevision
	return succeeded != r.Spec.Revision && (succeeded != "" || r.Annotations[v1alpha1.AnnotationBroughtInBy] == r.Spec.Revision)
}

// wasFailing reports whether the last that a run said, of whichever revision, was a failure.
func wasFailing(r *v1alpha1.AutomationRun) bool {
	earlier := *r
	earlier.Generation = status.Ready(r.Status.RunStatus).ObservedGeneration
	return earlier.Generation > 0 && StandingOf(&earlier) == Failing
}

func (r *Rollout) count(each *v1alpha1.AutomationRun, revision string) Standing {
	standing, current := StandingOf(each), each.Spec.Revision == revision
	if !current && !object.Deleting(each) {
		r.Counts.Outdated++
	}
	switch {
	case standing == Working:
		r.Working++
	case standing == Done && current:
		r.Counts.Done++
	case standing == Waiting, standing == Parked:
		r.Counts.Waiting++
	case standing == Held:
		r.Counts.Held++
		r.Held = append(r.Held, each)
	case standing == Failing:
		r.Counts.Failing++
		r.Failing = append(r.Failing, each)
	}
	return standing
}
