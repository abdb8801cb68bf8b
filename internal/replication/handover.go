package replication

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
)

// MayWant reports whether the spec could give a copy in some namespace. It needs no source to have been read.
func (p *Plan) MayWant(key Key) bool {
	if p.Ref.Kind == object.Bundle.Name {
		return key.Name == p.Ref.Name
	}
	gives := func(it item) bool { return it.kind.GroupKind() == key.Kind && (it.name == "" || it.name == key.Name) }
	return slices.ContainsFunc(p.items, gives) ||
		slices.ContainsFunc(p.Sources, func(s Source) bool { return gives(item{kind: s.Kind, name: s.Name}) })
}

// HandoverPatch returns the JSON patch that notes the fields which the former owner wrote as this owner's.
// The next apply then removes those that this owner does not want.
func (p Placed) HandoverPatch(live metav1.Object, former Owner) ([]byte, error) {
	entries := slices.Clone(live.GetManagedFields())
	for i, entry := range entries {
		if former.wrote(entry) {
			entries[i].Manager = p.FieldManager()
		}
	}
	return json.Marshal(setManagedFields(live, entries))
}

// operation is one of a JSON patch.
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
