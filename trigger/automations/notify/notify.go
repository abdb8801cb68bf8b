// Package notify has the trigger wake a Notifier when a cause or a request for approval comes or goes.
package notify

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// A Notifier looks at all objects in trouble at once, so it looks less often while there are many.
const (
	shortestPause, longestPause = time.Second, 15 * time.Second
	pausePerObject              = 2 * time.Millisecond
)

type extension struct {
	*trigger.Trigger

	mu sync.Mutex
	// troubles has only the objects that have any. It is nil while there is no Notifier.
	troubles map[object.Ref][]notify.Trouble
}

// Extend returns the extension for Notifiers.
func Extend(t *trigger.Trigger) trigger.Extension {
	if !t.Settings.Serves(object.Notifier.Name) {
		return trigger.Extension{}
	}
	e := &extension{Trigger: t}
	return trigger.Extension{Changed: e.changed, Drift: e.drift, Gone: e.gone}
}

// changed looks at the one object. An object that stays Ready, or fails again for the same cause, wakes nothing.
func (e *extension) changed(ref object.Ref, before, after metav1.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, isOwn := trigger.Latest(before, after).(v1alpha1.Object)
	if e.troubles == nil || ref != ref.Parent() || !isOwn && ref.Kind != object.Namespace.Name {
		return
	}
	known := e.troubles[ref]
	e.note(ref, after)
	same := func(a, b notify.Trouble) bool {
		return a.Cause == b.Cause && a.Since.Equal(b.Since) && slices.Equal(a.Requests, b.Requests)
	}
	was, is := notify.TraitsOf(ref, before, e.Settings), notify.TraitsOf(ref, after, e.Settings)
	isRelabelled := len(e.troubles) > 0 && (was.Tenant != is.Tenant || !maps.Equal(was.Labels, is.Labels))
	if !isRelabelled && slices.EqualFunc(known, e.troubles[ref], same) {
		return
	}
	pause := min(shortestPause+time.Duration(len(e.troubles))*pausePerObject, longestPause)
	for _, n := range e.View().List(object.Notifier.Name, "") {
		e.EnqueueAfter(object.Notifier.RefTo(n), pause)
	}
}

func (e *extension) note(ref object.Ref, cached metav1.Object) {
	delete(e.troubles, ref)
	if obj, ok := cached.(v1alpha1.Object); ok {
		if troubles := notify.TroublesOf(obj, ref); len(troubles) > 0 {
			e.troubles[ref] = troubles
		}
	}
}

// all returns every trouble. Only the first call for the first Notifier goes through the fleet.
func (e *extension) all() []notify.Trouble {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.troubles == nil {
		e.troubles = map[object.Ref][]notify.Trouble{}
		for _, kind := range object.Kinds {
			for _, obj := range e.View().List(kind.Name, "") {
				e.note(kind.RefTo(obj), obj)
			}
		}
	}
	return slices.Concat(slices.Collect(maps.Values(e.troubles))...)
}

// drift compares the causes in the caches with those in the status. A fingerprint would not do: the run lists the
// objects a moment later, and may see a cause that the trigger never has.
func (e *extension) drift(_ context.Context, r *trigger.Request) (trigger.Need, error) {
	n, isNotifier := r.Object.(*v1alpha1.Notifier)
	if !isNotifier || r.Held || object.Deleting(n) {
		return trigger.Need{}, nil
	}
	policy, err := notify.PolicyOf(n)
	if err != nil {
		return trigger.Need{}, nil //nolint:nilerr // Its run has reported that.
	}
	view := e.View()
	lookUp := func(ref object.Ref) notify.Traits { return notify.TraitsOf(ref, view.Get(ref), e.Settings) }
	discrepancy, next := policy.Discrepancy(policy.Select(e.all(), lookUp), n.Status.Incidents, r.Now)
	if !next.IsZero() {
		e.EnqueueAfter(r.Ref, next.Sub(r.Now))
	}
	if discrepancy == "" {
		return trigger.Need{}, nil
	}
	return trigger.Need{Reason: "a cause or a request has come or gone", Cause: discrepancy, Batched: true}, nil
}

func (e *extension) gone(_ context.Context, ref object.Ref) {
	if ref.Kind != object.Notifier.Name {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.View().List(object.Notifier.Name, "")) == 0 {
		e.troubles = nil
	}
}
