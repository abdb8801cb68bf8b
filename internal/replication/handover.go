package replication

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
)

// MayWant reports whether the spec could give this copy in some namespace. It works before any source is read.
func (p *Plan) MayWant(key Key) bool {
	if p.Ref.Kind == object.Bundle.Name {
		return key.Name == p.Ref.Name
	}
	gives := func(it item) bool { return it.kind.GroupKind() == key.Kind && (it.name == "" || it.name == key.Name) }
	return slices.ContainsFunc(p.items, gives) ||
		slices.ContainsFunc(p.Sources, func(s Source) bool { return gives(item{kind: s.Kind, name: s.Name}) })
}

// HandoverPatch returns the JSON patch that moves the former owner's managed fields to this owner. The next apply then
// removes the fields that this owner does not want.
func (p Placed) HandoverPatch(live metav1.Object, former Owner) ([]byte, error) {
	entries := slices.Clone(live.GetManagedFields())
	for i, entry := range entries {
		if former.wrote(entry) {
			entries[i].Manager = p.FieldManager()
		}
	}
	return json.Marshal(setManagedFields(live, entries))
}

// operation is one operation of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// setManagedFields returns operations that the API server refuses if the object has changed since it was read.
func setManagedFields(live metav1.Object, entries []metav1.ManagedFieldsEntry) []operation {
	return []operation{
		{Op: "add", Path: "/metadata/resourceVersion", Value: live.GetResourceVersion()},
		{Op: "add", Path: "/metadata/managedFields", Value: entries},
	}
}

var isPredecessor = object.OwnedByGroup(object.GroupCapsule, object.GroupTrustManager, object.GroupTrustManagerNext)

// IsInherited reports whether Capsule or trust-manager made obj as a copy. They would have pruned it, and so may Pawl.
func IsInherited(obj metav1.Object) bool {
	return HasFormerOwner(obj) || slices.ContainsFunc(
		[]string{"projectcapsule.dev/created-by", "capsule.clastix.io/resources", "trust.cert-manager.io/bundle"},
		func(label string) bool { return obj.GetLabels()[label] != "" },
	)
}

// HasFormerOwner reports whether obj would be garbage-collected with an object of Capsule or trust-manager.
func HasFormerOwner(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), isPredecessor)
}

// Disown returns the metadata patch that frees a copy from Capsule and trust-manager, or nil if it is free. A field
// that they still manage would stay when Pawl drops it.
func Disown(obj metav1.Object) map[string]any {
	if !IsInherited(obj) {
		return nil
	}
	managers := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		// Capsule's program is named manager.
		return slices.Contains([]string{"trust-manager", "manager"}, entry.Manager) ||
			strings.Contains(entry.Manager, "capsule")
	})
	if !HasFormerOwner(obj) && len(managers) == len(obj.GetManagedFields()) {
		return nil
	}
	return map[string]any{
		"resourceVersion": obj.GetResourceVersion(), "managedFields": managers,
		"ownerReferences": slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), isPredecessor),
	}
}
