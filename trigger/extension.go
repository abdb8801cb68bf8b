package trigger

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/kinds"
)

// Extension is how a feature adds to the trigger what a kind's Inputs cannot say. Any field may be nil.
type Extension struct {
	// Changed is called for each change to one of Pawl's objects, and to the metadata of every kind that is read.
	// Before is nil for a new object, and after for one that is gone. It must not block.
	Changed func(ref object.Ref, before, after metav1.Object)
	// Reduce may keep more of an object in the metadata caches.
	Reduce func(of schema.GroupKind, from metav1.Object, into *Object)

	// Prepare runs before the fingerprint of any object is taken, and may add to its inputs.
	Prepare func(context.Context, *Request) error
	// Drift returns a need that neither the fingerprint nor the caches of owned objects can show.
	Drift func(context.Context, *Request) (Need, error)
	// Finish runs after the decision, and returns when to reconcile the object again, or the zero time.
	Finish func(context.Context, *Request, Need) (time.Time, error)
	// Gone is called once an object has gone for good.
	Gone func(context.Context, object.Ref)

	// Standalone has the workflows that belong to no object.
	Standalone map[object.Ref]Standalone
	// Run does work of its own until the context ends.
	Run func(context.Context)

	// Gauges are the metrics that Collect may send.
	Gauges  []*prometheus.Desc
	Collect func(send Gauge)
}

// Standalone returns the need of a workflow that has no object. A time in the future postpones the decision.
type Standalone func(view *kind.View, now time.Time) (_ Need, notBefore time.Time)

// Request is one reconciliation of one object.
type Request struct {
	Ref    object.Ref
	Object v1alpha1.Object
	Now    time.Time
	// View notes what is read through it as the object's dependencies.
	View   *kind.View
	Inputs kind.Inputs
	// Held is set if the object is on hold, and has no work meanwhile.
	Held bool

	trigger     *Trigger
	state       *objectState
	fingerprint fingerprint
	need        Need
	// fight is a repair that keeps repeating. unsettled tells the run of that, or of an input that keeps changing.
	fight     fight
	unsettled run.Outcome
	// notBefore postpones the decision.
	notBefore time.Time
	// listed is the first cache whose index the inputs have used. The signal carries its resource version.
	listed *Informer
	// member is set if the object's resync is a check in a batch.
	member member
}

// Watch starts an informer unless it runs, and keeps it running while the object goes on asking for it.
// The object is reconciled again when the informer has synced, and when a change of its CRD stops the informer.
func (r *Request) Watch(w Watch) *Informer {
	w.Optional = true
	return r.use(r.trigger.Informers.Ensure(w))
}

func (r *Request) use(informer *Informer) *Informer {
	if informer.Optional {
		r.View.DependOn(informer.dependency())
	}
	return informer
}

// RepairRepeats reports whether something keeps undoing the object's repairs.
func (r *Request) RepairRepeats() bool { return !r.fight.until.IsZero() }

// Nudge asks for another pass, and lets a pass that is under way finish.
func (r *Request) Nudge(ctx context.Context, reason string) error {
	return r.signal(ctx, run.SignalNudge, reason)
}

func (r *Request) signal(ctx context.Context, name, reason string) error {
	wake := run.Wake{Reason: reason, Fingerprint: r.fingerprint.String(), Unsettled: r.unsettled}
	wake.Untouched, wake.ListVersion, wake.Edits = r.untouched(), r.listVersion(), r.edits()
	err := r.trigger.Signal(ctx, r.Ref, r.tenant(), name, wake)
	if err == nil {
		r.markTold()
	}
	return err
}

func (r *Request) listVersion() string {
	if r.listed == nil {
		return ""
	}
	return r.listed.GetStore().LastStoreSyncResourceVersion()
}

func (r *Request) tenant() string {
	if tenantOf := kinds.Named(r.Ref.Kind).Tenant; tenantOf != nil {
		return tenantOf(r.Object, r.trigger.View())
	}
	return ""
}
