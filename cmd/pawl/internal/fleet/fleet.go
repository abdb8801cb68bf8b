// Package fleet reads how Pawl's objects are doing, from Kubernetes alone, and selects among them.
package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxText = 2000

// Item is how one object is doing.
type Item struct {
	object.Ref
	Tenant string       `json:"tenant,omitempty"`
	State  status.State `json:"state"`
	// Stuck is set if it is stalled, or has been blocked or pending for too long.
	Stuck    bool   `json:"stuck"`
	Deleting bool   `json:"deleting,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
	// Since is when it became or stopped being Ready. If it is pending, that is when it was last written to.
	Since time.Time `json:"since"`

	UID types.UID `json:"-"`
	// Hold is what the object itself says keeps Pawl from working on it.
	Hold object.Hold `json:"-"`
	// Held is what waits for a confirmation.
	Held []v1alpha1.HeldAction `json:"held,omitempty"`
	// Answered is set once its status is the last word on what it asks for.
	Answered bool `json:"-"`

	// matched is the object that an AutomationRun is for.
	matched v1alpha1.MatchedObject
}

// Target names the object, and no namesake that replaces it.
func (i Item) Target() step.Target { return step.Target{Ref: i.Ref, UID: i.UID} }

// outline is as much of an object of any kind as an Item needs.
type outline struct {
	metav1.PartialObjectMetadata
	Spec struct {
		v1alpha1.RunSpec
		TenantRef v1alpha1.TenantReference `json:"tenantRef"`
		Object    v1alpha1.MatchedObject   `json:"object"`
	} `json:"spec"`
	Status struct {
		v1alpha1.RunStatus
		Replication struct {
			Held []v1alpha1.HeldAction `json:"held"`
		} `json:"replication"`
	} `json:"status"`
}

func (o *outline) GetRunSpec() v1alpha1.RunSpec      { return o.Spec.RunSpec }
func (o *outline) GetRunStatus() *v1alpha1.RunStatus { return &o.Status.RunStatus }

func (o *outline) item(kind object.Kind, stuckBefore time.Time) Item {
	ref, ready := kind.Ref(o.Namespace, o.Name), status.Ready(o.Status.RunStatus)
	i := Item{
		Ref: ref, UID: o.UID, Tenant: o.Spec.TenantRef.Name, matched: o.Spec.Object, Deleting: object.Deleting(o),
		State: status.StateOf(o, ref), Answered: status.Answered(o, ref), Held: slices.Concat(o.Status.Held, o.Status.Replication.Held),
		Reason: text.Line(ready.Reason, maxText), Message: text.Line(ready.Message, maxText), Since: ready.LastTransitionTime.Time,
	}
	if kind.Name == object.Tenant.Name {
		i.Tenant = o.Name
	}
	hold, message := object.HoldOn(o, ref, false)
	if i.Hold = hold; hold == object.Cancelled || hold == object.Suspended {
		i.Reason, i.Message, i.Since = string(hold), message, cmp.Or(i.Since, o.lastWritten())
	}
	if i.State == status.StatePending {
		i.Reason, i.Message, i.Since = "", "No run has reported on its latest change. If that lasts, run `pawl doctor`", o.lastWritten()
	}
	i.Stuck = i.State == status.StateStalled || (i.State == status.StateBlocked || i.State == status.StatePending) && !i.Since.After(stuckBefore)
	return i
}

// lastWritten leaves out writes of the status, which a Cluster's agent makes all the time.
func (o *outline) lastWritten() time.Time {
	last := o.CreationTimestamp.Time
	times := []*metav1.Time{o.DeletionTimestamp}
	for _, entry := range o.ManagedFields {
		if entry.Subresource == "" {
			times = append(times, entry.Time)
		}
	}
	for _, at := range times {
		if at != nil && at.After(last) {
			last = at.Time
		}
	}
	return last
}

// byUrgency puts what is stuck first, and keeps the objects with one reason together, the oldest first.
func byUrgency(a, b Item) int {
	rank := func(i Item) int {
		if i.Stuck {
			return slices.Index(status.States, i.State) - len(status.States)
		}
		return slices.Index(status.States, i.State)
	}
	if order := cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Reason, b.Reason), a.Since.Compare(b.Since)); order != 0 {
		return order
	}
	return strings.Compare(a.ID(), b.ID())
}
