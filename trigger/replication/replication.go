// Package replication has the trigger keep copies right, for the kinds of this feature and for Bundles.
//
// An owner gets a pass whenever its namespaces and copies are not those that its last pass saw: see recount.go. That
// alone makes every copy converge. The run for a single namespace, in sync.go, is an optimisation.
package replication

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/trigger"
)

type extension struct {
	*trigger.Trigger
	syncs *namespaceSyncs
	// recounts holds a *recount for each owner's run.
	recounts sync.Map
}

// Extend returns the feature's extension.
func Extend(t *trigger.Trigger) trigger.Extension {
	if !t.Settings.Serves(object.Namespace.Name) {
		return trigger.Extension{}
	}
	e := &extension{Trigger: t, syncs: newNamespaceSyncs(t)}
	return trigger.Extension{
		Reduce: reduceCopy, Changed: e.changed, Prepare: e.watchKinds, Finish: e.compareCopies, Run: e.syncs.run,
		Gone: func(_ context.Context, ref object.Ref) { e.recounts.Delete(ref) },
	}
}

// cachedCopy is what a cache keeps of a copy.
type cachedCopy struct {
	replication.Observed
	otherWriter string
}

// reduceCopy keeps what tells whether a copy is intact. One cache of a kind serves for the copies, for their sources,
// and for what is in a copy's way.
func reduceCopy(of schema.GroupKind, obj metav1.Object, kept *trigger.Object) {
	if owner := replication.CopiedFor(obj); owner != "" && !object.Deleting(obj) {
		kept.Owner, kept.Labels = owner, nil
		kept.Data = cachedCopy{replication.Observe(of, obj, owner), object.OtherWriter(obj)}
	}
}

// watchKinds starts the caches of the kinds that an owner copies.
func (e *extension) watchKinds(_ context.Context, r *trigger.Request) error {
	o, ok := ownerIn(r.View, r.Ref, r.Object)
	if !ok || !o.RunsSteps(r.View) && !o.IsActive(r.View) {
		return nil
	}
	if r.Ref.Namespace != "" && replication.TenantOfNamespace(r.View, r.Ref.Namespace) == "" {
		return nil // Outside a Tenant, nobody can make Pawl watch a kind.
	}
	for _, copied := range o.WatchedKinds() {
		informer, _ := r.WatchMetadata(copied, meta.RESTScopeNameNamespace) // The run reports the same error.
		r.AwaitSync(informer)
	}
	return nil
}

// ownerIn reports false for a workflow that keeps no copies.
func ownerIn(view *kind.View, run object.Ref, obj metav1.Object) (replication.Replicator, bool) {
	owner, keepsCopies := obj.(v1alpha1.Replicator)
	if !keepsCopies || run != replication.RunFor(run) {
		return replication.Replicator{}, false
	}
	return replication.ReplicatorIn(view, run, owner), true
}

func findOwner(view *kind.View, id string) (replication.Replicator, bool) {
	if id == "" {
		return replication.Replicator{}, false
	}
	ref, err := object.ParseID(id)
	if err != nil {
		return replication.Replicator{}, false
	}
	run := replication.RunFor(ref)
	return ownerIn(view, run, view.Get(run))
}

// activeOwners returns the owners in the order in which a new namespace gets their copies. A filter, if there is one,
// comes before the costlier checks.
func activeOwners(view *kind.View, filter func(v1alpha1.Replicator) bool) (owners []replication.Replicator) {
	for _, k := range replication.Kinds {
		for _, obj := range view.List(k.Name, "") {
			if owner, ok := obj.(v1alpha1.Replicator); ok && (filter == nil || filter(owner)) {
				if o := replication.ReplicatorIn(view, k.RefTo(obj), owner); o.IsActive(view) {
					owners = append(owners, o)
				}
			}
		}
	}
	return owners
}
