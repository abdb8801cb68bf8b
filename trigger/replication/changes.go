package replication

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
		for _, o := range activeOwners(view) {
			e.recountOf(o.Run).stale.Store(true)
		}
	case ref.Kind == object.Tenant.Name:
		e.tenantChanged(view, before, after)
	case isMetadata && ref.Namespace != "":
		e.objectChanged(view, ref, before, after)
	}
}

// objectChanged hears of every object of a kind that is copied or read.
func (e *extension) objectChanged(view *kind.View, ref object.Ref, before, after metav1.Object) {
	key := replication.Key{Kind: schema.ParseGroupKind(ref.Kind), Name: ref.Name}
	wasFor, was := copyState(before)
	isFor, is := copyState(after)
	if after == nil {
		e.wayCleared(view, ref.Namespace, key, wasFor)
	}
	if wasFor == isFor && was == is {
		return
	}
	if o, ok := findOwner(view, isFor); ok && isFor != wasFor {
		e.recountSoon(o)
	}
	o, ok := findOwner(view, wasFor)
	if !ok || !o.IsActive(view) {
		return
	}
	e.recountSoon(o)
	what := "was edited"
	if after == nil {
		what = "was deleted"
	} else if isFor == wasFor && !is.DamagedSince(was) {
		return
	}
	if o.Wants(view, ref.Namespace, key) {
		reason := key.In(ref.Namespace).String() + " " + what
		e.syncs.add(ref.Namespace, syncRequest{reason: reason, owners: []object.Ref{o.Run}, drift: true})
	}
}

// copyState returns the ID of a copy's owner, and how intact the copy is. Both are zero for any other object.
func copyState(obj metav1.Object) (string, replication.Seen) {
	if cached, ok := obj.(*trigger.Object); ok && cached.Owner != "" {
		return cached.Owner, cached.Data.(replication.Seen)
	}
	return "", replication.Seen{}
}

// wayCleared is for a deleted object, which may have kept another owner's copy from being made.
func (e *extension) wayCleared(view *kind.View, namespace string, key replication.Key, copiedFor string) {
	var blocked []object.Ref
	for _, o := range activeOwners(view) {
		if len(o.GetReplicationStatus().Blocked) > 0 && o.Run.Parent().ID() != copiedFor && o.Wants(view, namespace, key) {
			blocked = append(blocked, o.Run)
			e.recountSoon(o)
		}
	}
	e.syncs.add(namespace, syncRequest{reason: key.In(namespace).String() + " is out of the way", owners: blocked, drift: true})
}

func (e *extension) namespaceChanged(view *kind.View, before, after metav1.Object) {
	was, wasLive := replication.AsNamespace(view, before)
	is, isLive := replication.AsNamespace(view, after)
	// A namespace of the same name may have replaced it while the watch was down.
	isNew := isLive && (!wasLive || before.GetUID() != after.GetUID())
	if wasLive == isLive && !isNew && was.Equal(is.Metadata) {
		return
	}
	var leaving, others []object.Ref
	for _, o := range activeOwners(view) {
		plan := o.PlanIn(view)
		reached, reaches := wasLive && plan.Reach.Includes(was), isLive && plan.Reach.Includes(is)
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
	if !isLive {
		return
	}
	reason := "its labels or annotations changed"
	if isNew {
		reason = "it is new"
	}
	// Teardown runs in reverse: a TenantResource prunes while the Tenant's role bindings are still there.
	slices.Reverse(leaving)
	e.syncs.add(is.Name, syncRequest{reason: reason, owners: append(leaving, others...)})
}

// tenantChanged tells the owners whose reach depends on Tenants.
func (e *extension) tenantChanged(view *kind.View, before, after metav1.Object) {
	if before != nil && after != nil && object.Released(before) == object.Released(after) &&
		replication.MetadataOf(before).Equal(replication.MetadataOf(after)) {
		return
	}
	name := trigger.Latest(before, after).GetName()
	for _, o := range activeOwners(view) {
		if reach := o.PlanIn(view).Reach; reach.NeedsTenants() && (reach.Tenant == "" || reach.Tenant == name) {
			e.recountSoon(o)
		}
	}
}
