package replication

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
)

var isPredecessor = object.OwnedByGroup(object.GroupCapsule, object.GroupTrustManager, object.GroupTrustManagerNext)

// IsInherited reports whether Capsule or trust-manager made obj as a copy. They would have pruned it, and so may Pawl.
func IsInherited(obj metav1.Object) bool {
	return HasFormerOwner(obj) || slices.ContainsFunc(
		[]string{"projectcapsule.dev/created-by", "capsule.clastix.io/resources", "trust.cert-manager.io/bundle"},
		func(label string) bool { return obj.GetLabels()[label] != "" },
	)
}

// HasFormerOwner reports whether obj would be collected with an object of theirs.
func HasFormerOwner(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), isPredecessor)
}

// Disown returns the patch of a copy's metadata that frees it from them, or nil if it is free.
// While they share a field with Pawl, it would stay when Pawl drops it.
func Disown(obj metav1.Object) map[string]any {
	if !IsInherited(obj) {
		return nil
	}
	managers := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		// Capsule's program is named manager.
		return slices.Contains([]string{"trust-manager", "manager"}, entry.Manager) || strings.Contains(entry.Manager, "capsule")
	})
	if !HasFormerOwner(obj) && len(managers) == len(obj.GetManagedFields()) {
		return nil
	}
	return map[string]any{
		"resourceVersion": obj.GetResourceVersion(), "managedFields": managers,
		"ownerReferences": slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), isPredecessor),
	}
}
