// Package automations has the trigger create AutomationRuns, pace an Automation's rollout, and follow the fields that
// a run has read.
package automations

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/onboarding"
	"pawl.dev/pawl/trigger"
)

type extension struct {
	*trigger.Trigger
	// revisions holds the current *revision of each Automation, by its name.
	revisions sync.Map
	// samples holds the *sample of each Automation, by its name.
	samples sync.Map
	// digests holds a string for each digestKey.
	digests *cache.LRUExpireCache
	// watchLists holds the watchLists of each run that has any, by its name.
	watchLists sync.Map
	// states has the Secrets in which runs keep what their steps have made.
	states *trigger.Informer
}

// Extend returns the feature's extension.
func Extend(t *trigger.Trigger) trigger.Extension {
	if !t.Settings.Serves(object.Automation.Name) {
		return trigger.Extension{}
	}
	e := &extension{Trigger: t, digests: cache.NewLRUExpireCache(knownDigests)}
	e.states = t.Informers.Ensure(trigger.Watch{
		ID: "states of AutomationRuns", Resource: kind.Secrets.GroupVersionResource, Reduce: trigger.KeepName,
		Namespace: t.Settings.SystemNamespace, Selector: trigger.ManagedAs(object.ManagedAsRecord),
		Changed: func(before, after metav1.Object, _ bool) {
			if before == nil || after == nil {
				t.EnqueueOwner(trigger.Latest(before, after).(*trigger.Object))
			}
		},
	})
	return trigger.Extension{Changed: e.changed, Prepare: e.prepare, Drift: e.drift, Finish: e.finish, Gone: e.gone}
}

// changed has every Automation reconciled when a namespace or a template changes which objects may match.
// A dependency on the Tenants would do that at each status update of a Tenant.
func (e *extension) changed(ref object.Ref, before, after metav1.Object) {
	was, _ := before.(*v1alpha1.Tenant)
	is, _ := after.(*v1alpha1.Tenant)
	if ref == object.TheTenantTemplate || ref.Kind == kind.Namespaces.Kind ||
		was != is && (automations.Templates{Tenant: was}).Version() != (automations.Templates{Tenant: is}).Version() {
		for _, a := range e.View().List(object.Automation.Name, "") {
			e.Enqueue(object.Automation.RefTo(a))
		}
	}
}

func (e *extension) prepare(ctx context.Context, r *trigger.Request) error {
	switch obj := r.Object.(type) {
	case *v1alpha1.Automation:
		return e.dispatch(ctx, r, obj)
	case *v1alpha1.AutomationRun:
		return e.watchFields(ctx, r, obj)
	}
	return nil
}

func (e *extension) drift(ctx context.Context, r *trigger.Request) (trigger.Need, error) {
	run, isRun := r.Object.(*v1alpha1.AutomationRun)
	if !isRun {
		return trigger.Need{}, nil
	}
	if n, err := e.lostState(ctx, r); n != (trigger.Need{}) || err != nil {
		return n, err
	}
	watched, err := e.watchedBy(ctx, run)
	// Inputs come first. While a pass follows a changed input, its own writes would look like drift.
	for _, kept := range []bool{false, true} {
		for _, w := range watched {
			if w.Version == "" || kept != (w.State == automations.StateKept) {
				continue
			}
			if n, err := e.driftOf(ctx, r, w); n != (trigger.Need{}) || err != nil {
				return n, err
			}
			if len(watched) > len(run.Status.Watched) && time.Since(r.Now) > readingTime {
				e.Enqueue(r.Ref)
				return trigger.Need{}, nil
			}
		}
	}
	return trigger.Need{}, err
}

// lostState returns a need if a run that has made something has lost its state Secret. A pass rebuilds it.
func (e *extension) lostState(ctx context.Context, r *trigger.Request) (trigger.Need, error) {
	run := r.Object.(*v1alpha1.AutomationRun)
	ref := automations.StateRef(e.Settings.SystemNamespace, run.Name)
	isKnownLost := status.Ready(run.Status.RunStatus).Reason == string(object.RecordLost)
	// A teardown deletes the Secret itself, and a run that is on hold does nothing.
	if len(run.Status.Made) == 0 || isKnownLost || object.Deleting(run) || r.Held || e.states.Find(ref) != nil {
		return trigger.Need{}, nil
	}
	return e.NeedIfMissing(ctx, kind.Secrets, ref, ref.String()+" was deleted", run)
}

// gone forgets an Automation. For a run, it reports a state Secret that no later run has taken over.
func (e *extension) gone(ctx context.Context, ref object.Ref) {
	switch ref.Kind {
	case object.Automation.Name:
		e.dropRevision(ref.Name)
		e.samples.Delete(ref.Name)
	case object.AutomationRun.Name:
		e.watchLists.Delete(ref.Name)
	}
	left, exists := e.states.Find(automations.StateRef(e.Settings.SystemNamespace, ref.Name)).(*trigger.Object)
	if exists && left.Owner == ref.ID() && e.RecordOf(ref) == nil {
		e.ReportOrphan(ctx, ref, &corev1.Secret{ObjectMeta: left.ObjectMeta},
			ref.String()+" handed over what it made, and no run has followed it. The next run for its object "+
				"takes that over. Otherwise clean up by hand what Secret "+left.Namespace+"/"+left.Name+" lists")
	}
}

// templatesOf returns what the Clusters of a Tenant inherit from, or with "" what a Tenant inherits from.
func templatesOf(view *kind.View, tenant string) automations.Templates {
	return automations.Templates{
		Defaults: onboarding.TemplateIn(view), Tenant: kind.Get[*v1alpha1.Tenant](view, object.Tenant.Ref("", tenant)),
	}
}
