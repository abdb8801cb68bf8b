// Package run is the contract between the workflows and the code that starts and inspects them. Temporal's histories
// store these types, so they hold no secret, and their JSON may only grow.
package run

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/internal/core/object"
)

// The signals, query and memo of every workflow.
const (
	SignalWake = "wake"
	// SignalNudge is a SignalWake that does not interrupt the current pass.
	SignalNudge   = "nudge"
	QueryProgress = "progress"
	// MemoReason holds why the run started.
	MemoReason = "reason"
)

// The reasons of runs that no change has asked for.
const (
	Resync = "the resync is due"
	// RepairRepeats and RepairLasts start the runs that put ReasonRepairRepeats into the status, and take it out.
	RepairRepeats = "a repair keeps repeating"
	RepairLasts   = "its last repair has lasted"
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

// Wake is the signal to reconcile again. It carries no authority: the run reads the object itself.
type Wake struct {
	Reason string `json:"reason"`

	// Fingerprint is the trigger's summary of the object's inputs, for the run to store in the status.
	Fingerprint string `json:"fingerprint,omitempty"`

	// At is when the trigger sent the signal. It orders wakes and nudges, which arrive on two channels.
	At time.Time `json:"at,omitzero"`

	// Settings is the digest of the trigger's settings. A worker with other settings runs no step.
	Settings string `json:"settings,omitempty"`

	// Unsettled, if set, is why the object is not Ready even after a pass that gets every step done.
	Unsettled Outcome `json:"unsettled,omitzero"`

	// ListVersion is a resource version at least as new as the list that went into the Fingerprint.
	ListVersion string `json:"clustersSeen,omitempty"`

	// Untouched is set for an object that Pawl has yet to work on.
	Untouched object.Untouched `json:"untouched,omitzero"`

	// Vanished says that the object has been missing for a moment, and has had no teardown.
	Vanished bool `json:"vanished,omitempty"`

	// Panicked says that the trigger could not work out the inputs behind the Fingerprint, so the object stalls.
	Panicked bool `json:"panicked,omitempty"`

	// Owners tells the run of a namespace whose copies to sync, in order.
	Owners []object.Ref `json:"owners,omitempty"`

	// Edits are the writes that have led to the signal. No run reads them: they are for `pawl history`.
	Edits []Edit `json:"edits,omitempty"`

	// RetryOnly marks a worker's nudge, which only ends a backoff. A worker knows nothing of the other fields.
	RetryOnly bool `json:"retryOnly,omitempty"`
}

// Merge combines w with a later signal. An owner that both name takes its place in the later signal's order.
func (w Wake) Merge(later Wake) Wake {
	if later.RetryOnly {
		return w
	}
	isRepeated := func(owner object.Ref) bool { return slices.Contains(later.Owners, owner) }
	later.Owners = append(slices.DeleteFunc(w.Owners, isRepeated), later.Owners...)
	later.Edits = nil // The history has them, and a run would only carry them along.
	if later.Fingerprint == "" {
		later.Fingerprint, later.Panicked = w.Fingerprint, w.Panicked
	}
	return later
}

// Queue is a task queue that every worker polls. Each has its own slots, so a full queue delays no other.
type Queue string

// The queues.
const (
	// QueueMain has the workflows, and every step that has no other queue.
	QueueMain  Queue = ""
	QueueGit   Queue = "git"
	QueueVault Queue = "vault"
	// QueueBulk has the steps whose time grows with the cluster.
	QueueBulk Queue = "bulk"
)

// Queues lists every queue.
var Queues = []Queue{QueueMain, QueueGit, QueueVault, QueueBulk}

// Name returns Temporal's name for the queue, in the installation whose --task-queue is main.
func (q Queue) Name(main string) string {
	if q == QueueMain {
		return main
	}
	return main + "-" + string(q)
}
