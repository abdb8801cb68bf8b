// Package run is the contract between the workflows and those who start and inspect them.
// All of it is stored in Temporal's histories: it holds no secret, and its JSON may only grow.
package run

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/internal/core/object"
)

// The names that every workflow answers to.
const (
	SignalWake = "wake"
	// SignalNudge is SignalWake for what can wait: it lets a pass that is under way finish.
	SignalNudge   = "nudge"
	QueryProgress = "progress"
	// MemoReason holds why the run started.
	MemoReason = "reason"
)

// The search attributes of every run.
var (
	AttributeKind      = temporal.NewSearchAttributeKeyKeyword("PawlKind")
	AttributeNamespace = temporal.NewSearchAttributeKeyKeyword("PawlNamespace")
	AttributeName      = temporal.NewSearchAttributeKeyKeyword("PawlName")
	AttributeTenant    = temporal.NewSearchAttributeKeyKeyword("PawlTenant")

	Attributes = []temporal.SearchAttributeKeyKeyword{AttributeKind, AttributeNamespace, AttributeName, AttributeTenant}
)

// Request is the argument of every workflow.
type Request struct {
	Object object.Ref `json:"object"`

	// The rest is set only by a run that continues as new.
	Wake         Wake      `json:"wake,omitzero"`
	Progress     Progress  `json:"progress,omitzero"`
	BlockedSince time.Time `json:"blockedSince,omitzero"`
}

// Wake is the signal that means "look again". It decides nothing: the run reads the object itself.
type Wake struct {
	Reason string `json:"reason"`

	// Fingerprint is the trigger's summary of the object's inputs, for the run to store in the status.
	Fingerprint string `json:"fingerprint,omitempty"`

	// ListVersion is a resource version of the list that went into the Fingerprint, and is no older than that.
	ListVersion string `json:"clustersSeen,omitempty"`

	// Vanished says that the object has been missing for a moment, and has had no teardown.
	Vanished bool `json:"vanished,omitempty"`

	// Owners tells the run of a namespace whose copies to look at, in order.
	Owners []object.Ref `json:"owners,omitempty"`
}

// Merge returns the one signal that stands for w and a later one. The later order of the owners counts.
func (w Wake) Merge(later Wake) Wake {
	isRepeated := func(owner object.Ref) bool { return slices.Contains(later.Owners, owner) }
	later.Owners = append(slices.DeleteFunc(w.Owners, isRepeated), later.Owners...)
	later.Fingerprint = cmp.Or(later.Fingerprint, w.Fingerprint)
	return later
}
