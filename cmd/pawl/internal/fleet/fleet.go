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
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxText = 2000

// Item is the state of one object.
type Item struct {
	object.Ref
	Tenant string       `json:"tenant,omitempty"`
	State  status.State `json:"state"`
	// Stuck is set if the object is stalled, or has been blocked or pending for too long.
	// A wait with a known end counts from that end.
	Stuck    bool   `json:"stuck"`
	Deleting bool   `json:"deleting,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
	// Since is when Ready last changed. For a pending object, it is when the object was last edited.
	Since time.Time `json:"since"`
	// Until is when the wait of a blocked object ends at the latest, if that is known.
	Until time.Time `json:"until,omitzero"`

	// Connection and LastReport are set for a Cluster that has a kubeconfig, and an agent.
	Connection *v1alpha1.ClusterConnection `json:"connection,omitempty"`
	LastReport *metav1.Time                `json:"lastReport,omitempty"`

	UID types.UID `json:"-"`
	// Hold says why Pawl does not work on the object, as when it is suspended.
	Hold object.Hold `json:"-"`
	// Held is what waits for a confirmation.
	Held []v1alpha1.HeldAction `json:"held,omitempty"`
	// Answered is set once the status reflects the latest spec and requests, and only a person can move it on.
	Answered bool `json:"-"`

	// matched is the object that an AutomationRun is for.
	matched v1alpha1.MatchedObject
}

// Target includes the UID, so that it does not match a recreated object of the same name.
func (i Item) Target() step.Target { return step.Target{Ref: i.Ref, UID: i.UID} }

// partialObject has the fields that an Item needs from an object of any kind.
type partialObject struct {
	metav1.PartialObjectMetadata
	Spec struct {
		v1alpha1.RunSpec
		TenantRef v1alpha1.TenantReference `json:"tenantRef"`
		Object    v1alpha1.MatchedObject   `json:"object"`
	} `json:"spec"`
	Status struct {
		v1alpha1.RunStatus
		Connection  *v1alpha1.ClusterConnection `json:"connection"`
		LastReport  *metav1.Time                `json:"lastReport"`
		Replication struct {
			Held []v1alpha1.HeldAction `json:"held"`
		} `json:"replication"`
	} `json:"status"`
}

func (o *partialObject) GetRunSpec() v1alpha1.RunSpec      { return o.Spec.RunSpec }
func (o *partialObject) GetRunStatus() *v1alpha1.RunStatus { return &o.Status.RunStatus }

func (o *partialObject) item(kind object.Kind, stuckBefore time.Time) Item {
	ref, ready := kind.Ref(o.Namespace, o.Name), status.Ready(o.Status.RunStatus)
	hold, message := object.HoldOn(o, ref, false)
	i := Item{
		Ref: ref, UID: o.UID, Tenant: o.Spec.TenantRef.Name, matched: o.Spec.Object, Deleting: object.Deleting(o),
		State: status.StateOf(o, ref), Since: ready.LastTransitionTime.Time,
		Answered: status.Answered(o, ref) || automations.AsksForApproval(o),
		Reason:   text.Line(ready.Reason, maxText), Message: text.Line(ready.Message, maxText),
		Hold: hold, Held: slices.Concat(o.Status.Held, o.Status.Replication.Held),
		Connection: o.Status.Connection, LastReport: o.Status.LastReport,
	}
	if kind.Name == object.Tenant.Name {
		i.Tenant = o.Name
	}
	if hold == object.Cancelled || hold == object.Suspended {
		i.Reason, i.Message, i.Since = string(hold), message, cmp.Or(i.Since, o.lastWritten())
	}
	if i.State == status.StatePending {
		i.Reason, i.Since = "", o.lastWritten()
		i.Message = "No run has reported on its latest change. If that lasts, run `pawl doctor`"
	}
	if until := o.Status.WaitingUntil; until != nil && i.State == status.StateBlocked {
		i.Until = until.Time
	}
	waits := i.State == status.StateBlocked || i.State == status.StatePending
	i.Stuck = i.State == status.StateStalled || waits && !cmp.Or(i.Until, i.Since).After(stuckBefore)
	return i
}

// lastWritten leaves out writes of the status, which a Cluster's agent makes all the time.
func (o *partialObject) lastWritten() time.Time {
	last := *cmp.Or(o.DeletionTimestamp, &o.CreationTimestamp)
	for _, entry := range o.ManagedFields {
		if entry.Subresource == "" && last.Before(entry.Time) {
			last = *entry.Time
		}
	}
	return last.Time
}

// byUrgency puts what is stuck first, and keeps the objects with one reason together, the oldest first.
func byUrgency(a, b Item) int {
	rank := func(i Item) int {
		if i.Stuck {
			return slices.Index(status.States, i.State) - len(status.States)
		}
		return slices.Index(status.States, i.State)
	}
	order := cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Reason, b.Reason), a.Since.Compare(b.Since))
	if order != 0 {
		return order
	}
	return strings.Compare(a.ID(), b.ID())
}
