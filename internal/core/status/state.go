package status

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

// State is how an object is doing, in one word.
type State string

// The states of an object.
const (
	// StateStalled needs someone to change something.
	StateStalled State = "Stalled"
	// StateBlocked has a run that is retrying or waiting.
	StateBlocked State = "Blocked"
	// StatePending asks for something that no run has reported on yet.
	StatePending     State = "Pending"
	StateProgressing State = "Progressing"
	StateCancelled   State = "Cancelled"
	StateSuspended   State = "Suspended"
	StateReady       State = "Ready"
)

// States has them all, the most urgent first.
var States = []State{StateStalled, StateBlocked, StatePending, StateProgressing, StateCancelled, StateSuspended, StateReady}

// StateOf goes by what the object asks for now, so a status that is out of date never passes for Ready.
func StateOf(obj v1alpha1.Object, ref object.Ref) State {
	reported := *ref.StatusOf(obj)
	reason := Ready(reported).Reason
	hold, _ := object.HoldOn(obj, ref, false)
	switch {
	case hold == object.Cancelled:
		return StateCancelled
	case hold == object.Suspended:
		return StateSuspended
	case reason == "" || reason == string(object.Cancelled) || reported.ObservedGeneration != obj.GetGeneration() || justConfirmed(obj, reported):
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

// Answered reports whether the status is the last word on what the object now asks for.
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
