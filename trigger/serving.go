package trigger

import (
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// servesDeleted reports whether a deleted owner of copies goes on keeping them, because its teardown cannot start yet.
func (c *caches) servesDeleted(ref object.Ref, obj v1alpha1.Object) bool {
	if _, keepsCopies := obj.(v1alpha1.Replicator); !keepsCopies || !object.Deleting(obj) || object.Released(obj) {
		return false
	}
	if hold, _ := object.HoldOn(obj, ref, c.settings.ProtectByDefault); hold != "" {
		return hold.StopsOnlyTeardown()
	}
	if ref.Whole().Kind != object.Tenant.Name {
		return false
	}
	clusters, _ := c.objects[object.Cluster.Name].GetIndexer().ByIndex(byTenant, ref.Name) // The index exists.
	return slices.ContainsFunc(clusters, func(cached any) bool { return !object.Released(cached.(*v1alpha1.Cluster)) })
}

// isAtWork reports whether the passes of an owner that is not on hold run its steps, and not its teardown.
func (c *caches) isAtWork(ref object.Ref, obj v1alpha1.Object) bool {
	return !object.Deleting(obj) || c.servesDeleted(ref, obj)
}
