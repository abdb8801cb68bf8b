package automation

import (
	"cmp"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
)

const defaultInFlight = 5

// The reasons of a run that waits for a person or a time, or for the end of a suspension.
const (
	ReasonAwaitsApproval      = "WaitingForApproval"
	ReasonAutomationSuspended = "AutomationSuspended"
	ReasonObjectDeleting      = "WaitingForObjectToGo"
	ReasonAwaitsTime          = "WaitingForTime"
	ReasonNotReady            = "WaitingForObject"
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
	case slices.Contains([]string{ReasonAwaitsApproval, ReasonAutomationSuspended, ReasonObjectDeleting, string(object.Cancelled)}, ready.Reason):
		return Parked
	case ready.Reason == ReasonNotReady, ready.Reason == ReasonAwaitsTime, ready.Reason == "WaitingForCall", ready.Reason == "WaitingForDeletion":
		return Waiting
	}
	return Failing
}

// Rollout is where the runs of an Automation stand. The trigger acts on it, and the Automation's own run reports it.
type Rollout struct {
	Counts v1alpha1.AutomationRunCounts
	// Working counts the runs that have not reported on their revision yet.
	Working int
	// Next are the runs that may be given the revision now.
	Next []*v1alpha1.AutomationRun
	// Failing are the runs that fail, by name. Broken are those of them that worked on an earlier revision, and never on this one.
	Failing, Broken []*v1alpha1.AutomationRun
	// Paused is set while too many are broken for more to be given the revision.
	Paused bool
}

// RolloutOf depends on nothing but the runs, so that it goes on after a restart.
func RolloutOf(revision string, limits v1alpha1.AutomationRollout, runs []*v1alpha1.AutomationRun) Rollout {
	r := Rollout{Counts: v1alpha1.AutomationRunCounts{Total: int32(len(runs))}}
	room := int(cmp.Or(limits.MaxInFlight, defaultInFlight))
	var mendable, healthy []*v1alpha1.AutomationRun
	for _, each := range runs {
		standing := r.count(each, revision)
		switch succeeded := each.Status.SucceededRevision; {
		case each.Spec.Revision != revision && object.Deleting(each):
		case each.Spec.Revision != revision && standing == Failing:
			mendable = append(mendable, each)
		case each.Spec.Revision != revision:
			healthy = append(healthy, each)
		case standing == Working, standing == Waiting && succeeded != revision && succeeded != "":
			room--
		case standing == Failing && succeeded != revision && succeeded != "":
			r.Broken = append(r.Broken, each)
		}
	}
	for _, list := range [][]*v1alpha1.AutomationRun{mendable, healthy, r.Failing, r.Broken} {
		slices.SortFunc(list, func(a, b *v1alpha1.AutomationRun) int { return strings.Compare(a.Name, b.Name) })
	}
	// Those that fail already go first, and alone: an edit may be their cure, and cannot harm them.
	waitsForMendable := len(mendable) > 0 || slices.ContainsFunc(runs, func(each *v1alpha1.AutomationRun) bool {
		return each.Spec.Revision == revision && each.Status.SucceededRevision != revision && StandingOf(each) == Working && wasFailing(each)
	})
	if r.Paused = len(healthy) > 0 && len(r.Broken) > int(limits.MaxFailures); r.Paused || waitsForMendable {
		healthy = nil
	}
	r.Next = slices.Concat(mendable, healthy)
	r.Next = r.Next[:min(len(r.Next), max(room, 0))]
	return r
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
	case standing == Failing:
		r.Counts.Failing++
		r.Failing = append(r.Failing, each)
	}
	return standing
}
