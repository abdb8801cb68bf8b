package replication

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Observed is what a copy's metadata tells. An edit or removal of a field takes that field out of Pawl's managed
// fields. So drift shows without the content being read or cached.
type Observed struct {
	// Stamp is "" if someone else has changed it, or has added to a spec that Pawl owns as a whole.
	Stamp string
	// Fields is the size in bytes of Pawl's managed fields.
	Fields int
	// HandsOff is set if a person has asked Pawl to leave the copy alone.
	HandsOff bool
	Digest   Digest
}

// CopiedFor returns the ID of a copy's owner, or "". A copy that a user has cloned to another name is no copy.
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

// Proves reports whether a copy's stamp has the proof that only this owner can give. Only a TenantResource needs one.
func (o Owner) Proves(obj metav1.Object) bool {
	stamp, proof := obj.GetAnnotations()[v1alpha1.AnnotationStamp], o.proofAt(obj.GetNamespace(), obj.GetName())
	return o.Account == "" || o.Nonce != "" && strings.HasSuffix(stamp, proof)
}

// Adopted reports whether a copy was there before the owner.
func (o Owner) Adopted(obj metav1.Object) bool {
	saysSo := func(e metav1.ManagedFieldsEntry) bool {
		return o.wrote(e) && strings.HasSuffix(e.Manager, adoptedSuffix)
	}
	return obj.GetAnnotations()[v1alpha1.AnnotationAdopted] != "" || slices.ContainsFunc(obj.GetManagedFields(), saysSo)
}

// Release returns the metadata patch that removes the owner's marks from a copy, and keeps its content.
func (o Owner) Release(obj metav1.Object) map[string]any {
	others := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), o.wrote)
	if len(others) == 0 {
		others = []metav1.ManagedFieldsEntry{{}} // The API server ignores an empty list.
	}
	unmarked := map[string]any{}
	for _, mark := range marks {
		unmarked[mark] = nil
	}
	return map[string]any{"resourceVersion": obj.GetResourceVersion(), "managedFields": others,
		"labels": unmarked, "annotations": unmarked}
}

// Observe reads the metadata of a copy that belongs to the owner with that ID.
func Observe(kind schema.GroupKind, obj metav1.Object, ownerID string) Observed {
	key, ownerKey := Key{Kind: kind, Name: obj.GetName()}, keyOf(ownerID)
	fields := fieldsOf(obj, ownerKey)
	seen := Observed{Fields: len(fields), HandsOff: key.isHandsOff(obj, fields)}
	holdsStamp := bytes.Contains(fields, []byte(`"f:`+v1alpha1.AnnotationStamp+`"`))
	if holdsStamp && !key.othersSetSpec(obj, ownerKey) {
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
func (s Observed) DamagedSince(before Observed) bool {
	return s != before && !s.HandsOff && (s.Stamp == "" || s.Stamp == before.Stamp && s.Fields < before.Fields)
}

func fieldsOf(obj metav1.Object, ownerKey string) []byte {
	for _, entry := range obj.GetManagedFields() {
		isApply := entry.Operation == metav1.ManagedFieldsOperationApply
		if isApply && strings.HasPrefix(entry.Manager, managerPrefix+ownerKey) && entry.FieldsV1 != nil {
			return entry.FieldsV1.GetRawBytes()
		}
	}
	return nil
}

// IsIntact reports whether live was written with this content, and still has all of it.
func (p Placed) IsIntact(live metav1.Object) bool {
	var ours fieldSet
	stamp := live.GetAnnotations()[v1alpha1.AnnotationStamp]
	if stamp != p.stamp() || json.Unmarshal(fieldsOf(live, p.Owner.key()), &ours) != nil {
		return false
	}
	var others []fieldSet
	for _, entry := range live.GetManagedFields() {
		var theirs fieldSet
		if !p.Owner.wrote(entry) && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &theirs) == nil {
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

// Digest sums up namespaces and copies, in any order. A pass stores the digest of all that it has observed, and the
// trigger compares that with the digest of its caches. So the trigger notices a change, even one made while it was
// down, and needs no list of copies.
type Digest uint64

func digestOf(parts ...string) Digest {
	sum, _ := strconv.ParseUint(text.Hash(parts...), 16, 64) // It is hexadecimal, and short enough.
	return Digest(sum)
}

func (d Digest) String() string { return strconv.FormatUint(uint64(d), 16) }

// BlockedAt returns the entry of status.blocked for an object that has a copy's name, and so is in its way.
func BlockedAt(key Key, namespace string) string {
	return key.Kind.String() + "/" + namespace + "/" + key.Name
}

// ParseBlocked returns the object that an entry of status.blocked names. Its kind is given with the group.
func ParseBlocked(entry string) object.Ref {
	kind, rest, _ := strings.Cut(entry, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return object.Ref{Kind: kind, Namespace: namespace, Name: name}
}

// DigestOf returns a namespace's share of the digest: a hash of all that decides its copies, or 0 if out of reach.
func (p *Plan) DigestOf(ns Namespace) Digest {
	if !p.Reach.Includes(ns) {
		return 0
	}
	if p.hasTemplates {
		return digestOf(fmt.Sprintf("%q", p.variables(ns)))
	}
	return digestOf(ns.Name, fmt.Sprint(p.inResources(ns), p.inClusterRoles(ns)))
}
