package replication

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/trigger"
)

func (e *extension) changed(ref object.Ref, before, after metav1.Object) {
	view := e.View()
	_, isMetadata := trigger.Latest(before, after).(*trigger.Object)
	switch {
	case ref.Kind == kind.Namespaces.Kind:
		e.namespaceChanged(view, before, after)
	case ref.Kind == kind.CRDs.GroupKind().String():
		for _, o := range activeOwners(view, nil) {
			e.recountOf(o.Run).stale.Store(true)
		}
	case ref.Kind == object.Tenant.Name && replication.TenantDiffers(before, after):
		for _, o := range activeOwners(view, nil) {
			if o.MayReach(view, ref.Name) {
				e.recountSoon(o)
			}
		}
	case isMetadata && ref.Namespace != "":
		e.objectChanged(view, ref, before, after)
	}
}

// objectChanged is called for every object of a kind that is copied or read.
func (e *extension) objectChanged(view *kind.View, ref object.Ref, before, after metav1.Object) {
	key := replication.Key{Kind: schema.ParseGroupKind(ref.Kind), Name: ref.Name}
	wasFor, was := copyState(before)
	isFor, is := copyState(after)
	if after == nil {
		e.unblock(view, ref.Namespace, key, wasFor)
	}
	if wasFor == isFor && was.Observed == is.Observed {
		return
	}
	if isFor != wasFor {
		if o, ok := findOwner(view, isFor); ok {
			e.recountSoon(o)
		}
	}
	o, ok := findOwner(view, wasFor)
	if !ok || !o.IsActive(view) {
		return
	}
	e.recountSoon(o)
	isIntact := after != nil && isFor == wasFor && !is.DamagedSince(was.Observed)
	if isIntact || !o.Wants(view, ref.Namespace, key) {
		return
	}
	damage := trigger.Damage{Object: key.In(ref.Namespace), Wanted: was.Stamp, Writer: is.otherWriter}
	reason := damage.Object.String() + " was edited"
	if after == nil {
		damage.Deleted, reason = true, damage.Object.String()+" was deleted"
	}
	if was.Stamp != "" { // Without a stamp, the copy was waiting for its repair already.
		e.NoteDamage(o.Run, damage)
	}
	e.syncs.add(ref.Namespace, syncRequest{
		reason: reason, owners: []object.Ref{o.Run}, drift: true, edits: trigger.EditOf(damage.Object, before, after),
	})
}

// copyState returns the ID of a copy's owner, and how intact the copy is. Both are zero for any other object.
func copyState(obj metav1.Object) (string, cachedCopy) {
	if cached, ok := obj.(*trigger.Object); ok {
		if seen, isCopy := cached.Data.(cachedCopy); isCopy {
			return cached.Owner, seen
		}
	}
	return "", cachedCopy{}
}

// unblock syncs the owners whose copy could not be made while a deleted object had its name.
func (e *extension) unblock(view *kind.View, namespace string, key replication.Key, copiedFor string) {
	var blocked []object.Ref
	isBlocked := func(o v1alpha1.Replicator) bool { return len(o.GetReplicationStatus().Blocked) > 0 }
	for _, o := range activeOwners(view, isBlocked) {
		if o.Run.Parent().ID() != copiedFor && o.Wants(view, namespace, key) {
			blocked = append(blocked, o.Run)
			e.recountSoon(o)
		}
	}
	reason := key.In(namespace).String() + " is out of the way"
	e.syncs.add(namespace, syncRequest{reason: reason, owners: blocked, drift: true})
}

func (e *extension) namespaceChanged(view *kind.View, before, after metav1.Object) {
	was, wasLive := replication.AsNamespace(view, before)
	is, isLive := replication.AsNamespace(view, after)
	// A namespace of the same name may have replaced it while the watch was down.
	isNew := isLive && (!wasLive || before.GetUID() != after.GetUID())
	if wasLive == isLive && !isNew && was.Equal(is.Metadata) {
		return
	}
	leaving, others := e.recountConcerned(view, was, is, isNew)
	if !isLive {
		return
	}
	reason := "its labels or annotations changed"
	if isNew {
		reason = "it is new"
	}
	// Teardown runs in reverse: a TenantResource prunes while the Tenant's role bindings are still there.
	slices.Reverse(leaving)
	edits := trigger.EditOf(object.Namespace.Ref("", is.Name), before, after)
	e.syncs.add(is.Name, syncRequest{reason: reason, owners: append(leaving, others...), edits: edits})
}

// recountConcerned recounts the owners that a namespace's change matters to. It returns those that have to prune their
// copies there, and those that have to write them. A namespace that is not live has no name.
func (e *extension) recountConcerned(
	view *kind.View, was, is replication.Namespace, isNew bool,
) (leaving, others []object.Ref) {
	for _, o := range activeOwners(view, nil) {
		plan := o.PlanIn(view)
		reached, reaches := was.Name != "" && plan.Reach.Includes(was), is.Name != "" && plan.Reach.Includes(is)
		if reached || reaches || o.Run.Namespace == cmp.Or(was.Name, is.Name) {
			e.recountSoon(o)
		}
		switch {
		case len(o.WatchedKinds()) == 0:
		case reached && !reaches:
			leaving = append(leaving, o.Run)
		case reaches && (!reached || isNew || plan.DigestOf(was) != plan.DigestOf(is)):
			others = append(others, o.Run)
		}
	}
	return leaving, others
}
