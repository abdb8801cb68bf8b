package trigger

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
)

func keepNamespace(obj any) (any, error) {
	raw, ok := obj.(*metav1.PartialObjectMetadata)
	if !ok {
		return obj, nil
	}
	return &metav1.ObjectMeta{
		Name: raw.Name, UID: raw.UID, ResourceVersion: raw.ResourceVersion, DeletionTimestamp: raw.DeletionTimestamp,
		Labels: raw.Labels, Annotations: replica.MetadataOf(raw).Annotations,
	}, nil
}

// namespace reports whether one is there and not being deleted.
func (c *caches) namespace(name string) (replica.Namespace, bool) {
	cached, _ := lookUp(c.namespaces, object.Ref{Name: name}).(metav1.Object)
	return c.asNamespace(cached)
}

func (c *caches) asNamespace(obj metav1.Object) (replica.Namespace, bool) {
	if obj == nil || object.Deleting(obj) {
		return replica.Namespace{}, false
	}
	ns := replica.Namespace{Metadata: replica.Metadata{Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: obj.GetAnnotations()}}
	if name := replica.TenantNameOf(ns.Metadata, c.settings); name != "" {
		if tenant, ok := lookUp(c.objects[object.Tenant.Name], object.Ref{Name: name}).(metav1.Object); ok {
			ns.Tenant = replica.TenantMetadata(tenant)
		}
	}
	return ns, true
}

func (c *caches) namespaceChanged(before, after metav1.Object, listed bool) {
	if listed || !c.full.Load() {
		return
	}
	was, wasLive := c.asNamespace(before)
	is, isLive := c.asNamespace(after)
	// A namesake may have replaced it while the watch was down.
	isNew := isLive && (!wasLive || before.GetUID() != after.GetUID())
	if wasLive == isLive && !isNew && was.Equal(is.Metadata) {
		return
	}
	c.lookAtAutomations()
	leaving, others := c.ownersConcerned(was, is, isNew)
	if !isLive {
		return
	}
	reason := "its labels or annotations changed"
	if isNew {
		reason = "it is new"
	}
	// Teardown runs in reverse: a TenantResource prunes while the Tenant's role bindings are still there.
	slices.Reverse(leaving)
	c.mend(is.Name, errand{reason: reason, owners: append(leaving, others...)})
}

// ownersConcerned recounts those that a namespace's change matters to, and returns the ones that have copies to write or prune there.
// A namespace that is not live has no name.
func (c *caches) ownersConcerned(was, is replica.Namespace, isNew bool) (leaving, others []object.Ref) {
	for o := range c.eachOwner {
		if !c.isActive(o) {
			continue
		}
		plan := c.planOf(o)
		reached, reaches := was.Name != "" && plan.Reach.Includes(was), is.Name != "" && plan.Reach.Includes(is)
		if reached || reaches || o.run.Namespace == cmp.Or(was.Name, is.Name) {
			c.recount(o)
		}
		switch {
		case len(o.watchedKinds()) == 0:
		case reached && !reaches:
			leaving = append(leaving, o.run)
		case reaches && (!reached || isNew || plan.DigestOf(was) != plan.DigestOf(is)):
			others = append(others, o.run)
		}
	}
	return leaving, others
}

// tenantChanged tells the owners whose reach depends on Tenants.
func (c *caches) tenantChanged(before, after metav1.Object) {
	if !c.full.Load() || before != nil && after != nil && object.Released(before) == object.Released(after) && replica.MetadataOf(before).Equal(replica.MetadataOf(after)) {
		return
	}
	name := latest(before, after).GetName()
	for o := range c.eachOwner {
		if c.isActive(o) {
			if reach := c.planOf(o).Reach; reach.NeedsTenants() && (reach.Tenant == "" || reach.Tenant == name) {
				c.recount(o)
			}
		}
	}
}

func latest(before, after metav1.Object) metav1.Object {
	if after != nil {
		return after
	}
	return before
}
