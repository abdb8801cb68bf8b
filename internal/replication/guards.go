package replication

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
)

const specField = "f:spec"

// An added field can undo what these kinds are for, as `ingress: [{}]` opens a default-deny policy.
var wholeSpecKinds = []schema.GroupKind{
	{Group: networkingv1.GroupName, Kind: "NetworkPolicy"}, {Kind: "ResourceQuota"}, {Kind: "LimitRange"},
}

// HasWholeSpec reports whether all of the copy's spec is Pawl's, the fields that its item leaves out included.
func (k Key) HasWholeSpec() bool { return slices.Contains(wholeSpecKinds, k.Kind) }

// isGuard reports whether the copy grants or limits access. The people whom it limits may be able to annotate it.
func (k Key) isGuard() bool {
	return k.HasWholeSpec() || k.Kind.Group == rbacv1.GroupName || strings.HasSuffix(k.Kind.Kind, "Policy")
}

// isHandsOff reports whether a person has asked Pawl to leave a copy alone. An item that brings the annotation
// only keeps Automations from its copies.
func (k Key) isHandsOff(obj metav1.Object, pawlsFields []byte) bool {
	return obj.GetAnnotations()[v1alpha1.AnnotationManaged] == "false" && !k.isGuard() &&
		!bytes.Contains(pawlsFields, []byte(`"f:`+v1alpha1.AnnotationManaged+`"`))
}

// othersSetSpec reports whether someone else has set a field of a spec that is Pawl's whole.
func (k Key) othersSetSpec(obj metav1.Object, ownerKey string) bool {
	return k.HasWholeSpec() && slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return !strings.HasPrefix(entry.Manager, managerPrefix+ownerKey) && topFields(entry)[specField] != nil
	})
}

func topFields(entry metav1.ManagedFieldsEntry) (fields map[string]json.RawMessage) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // The API server wrote it.
	}
	return fields
}

// SpecPatch returns the JSON patch after which live has this spec and no more, and nobody else has a share in it.
// An apply cannot do that, since it leaves the fields of others.
func (p Placed) SpecPatch(live metav1.Object) ([]byte, error) {
	entries := slices.Clone(live.GetManagedFields())
	for i, entry := range entries {
		fields := topFields(entry)
		if p.Owner.wrote(entry) || fields[specField] == nil {
			continue
		}
		delete(fields, specField)
		rest, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(rest))
	}
	spec := cmp.Or[any](p.fields["spec"], struct{}{})
	return json.Marshal(append(setManagedFields(live, entries), operation{Op: "add", Path: "/spec", Value: spec}))
}
