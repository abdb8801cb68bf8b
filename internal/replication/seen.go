package replication

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Seen is what the metadata of a copy tells. Whoever edits or removes a field takes it out of the set that the
// API server notes as Pawl's, so drift shows without the content being read or kept.
type Seen struct {
	// Stamp is "" if someone else has changed it, or has added to a spec that is Pawl's whole.
	Stamp string
	// Fields is the size of that set.
	Fields int
	// HandsOff is set if a person has asked Pawl to leave the copy alone.
	HandsOff bool
	Digest   Digest
}

// CopiedFor returns the ID of the owner whose copy obj is, or "". One that a user has cloned to another place is no copy.
func CopiedFor(obj metav1.Object) string {
	annotations := obj.GetAnnotations()
	place, _, stamped := strings.Cut(annotations[v1alpha1.AnnotationStamp], ".")
	if !stamped || place != placeOf(obj.GetNamespace(), obj.GetName()) {
		return ""
	}
	return object.OwnerOf(obj)
}

// Has reports whether obj is the owner's copy, even if an edit has taken away its marks.
func (o Owner) Has(obj metav1.Object) bool {
	if id := CopiedFor(obj); id != "" {
		return id == o.Ref.ID()
	}
	place, _, _ := strings.Cut(obj.GetAnnotations()[v1alpha1.AnnotationStamp], ".")
	here := placeOf(obj.GetNamespace(), obj.GetName())
	isClone := len(place) == len(here) && place != here
	return !isClone && fieldsOf(obj, o.key()) != nil
}

// Proves reports whether a copy's stamp is beyond forgery, or need not be.
func (o Owner) Proves(obj metav1.Object) bool {
	return o.Account == "" || o.Nonce != "" && strings.HasSuffix(obj.GetAnnotations()[v1alpha1.AnnotationStamp], o.proofAt(obj.GetNamespace(), obj.GetName()))
}

// Adopted reports whether a copy was there before the owner.
func (o Owner) Adopted(obj metav1.Object) bool {
	return obj.GetAnnotations()[v1alpha1.AnnotationAdopted] != "" || slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return o.wrote(entry) && strings.HasSuffix(entry.Manager, adoptedSuffix)
	})
}

// Release returns the patch of its metadata after which obj is no copy of the owner's, and keeps its content.
func (o Owner) Release(obj metav1.Object) map[string]any {
	others := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), o.wrote)
	if len(others) == 0 {
		others = []metav1.ManagedFieldsEntry{{}} // The API server ignores an empty list.
	}
	unmarked := map[string]any{}
	for _, mark := range marks {
		unmarked[mark] = nil
	}
	return map[string]any{"resourceVersion": obj.GetResourceVersion(), "managedFields": others, "labels": unmarked, "annotations": unmarked}
}

// See looks at a copy of the owner with that ID.
func See(kind schema.GroupKind, obj metav1.Object, ownerID string) Seen {
	key, ownerKey := Key{Kind: kind, Name: obj.GetName()}, keyOf(ownerID)
	fields := fieldsOf(obj, ownerKey)
	seen := Seen{Fields: len(fields), HandsOff: key.isHandsOff(obj, fields)}
	if holdsStamp(fields) && !key.othersSetSpec(obj, ownerKey) {
		seen.Stamp = obj.GetAnnotations()[v1alpha1.AnnotationStamp]
	}
	state := []string{seen.Stamp, text.Hash(string(fields))}
	if seen.HandsOff {
		state = []string{"hands off"} // No edit of it calls for a pass.
	}
	seen.Digest = digestOf(append([]string{kind.String(), obj.GetNamespace(), obj.GetName()}, state...)...)
	return seen
}

// DamagedSince reports whether someone other than Pawl has changed the copy.
func (s Seen) DamagedSince(before Seen) bool {
	return s != before && !s.HandsOff && (s.Stamp == "" || s.Stamp == before.Stamp && s.Fields < before.Fields)
}

func holdsStamp(fields []byte) bool {
	return bytes.Contains(fields, []byte(`"f:`+v1alpha1.AnnotationStamp+`"`))
}

func fieldsOf(obj metav1.Object, ownerKey string) []byte {
	for _, entry := range obj.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, managerPrefix+ownerKey) && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			return entry.FieldsV1.GetRawBytes()
		}
	}
	return nil
}

// NeedsContent reports whether IsIntact should be given whole objects of a kind. In a custom resource,
// a free-form map that has lost all its entries leaves the same trace as one that is owned as a whole.
func NeedsContent(kind schema.GroupKind) bool { return object.IsCustom(kind) }

// IsIntact reports whether live was written with this content, and still has all of it.
func (p Placed) IsIntact(live metav1.Object) bool {
	var ours fieldSet
	if live.GetAnnotations()[v1alpha1.AnnotationStamp] != p.stamp() || json.Unmarshal(fieldsOf(live, p.Owner.key()), &ours) != nil {
		return false
	}
	var others []fieldSet
	for _, entry := range live.GetManagedFields() {
		var theirs fieldSet
		if !p.Owner.wrote(entry) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &theirs) == nil {
			others = append(others, theirs)
		}
	}
	written := maps.Clone(p.fields)
	written["metadata"] = p.markedMetadata()
	var check coverage
	if !check.covers(ours, others, written) || p.othersSetSpec(live, p.Owner.key()) {
		return false
	}
	whole, hasContent := live.(*unstructured.Unstructured)
	return !check.unsure || !hasContent || object.Covers(whole.Object, p.fields)
}
