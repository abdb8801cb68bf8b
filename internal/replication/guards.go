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

// isGuard reports whether the copy grants or limits access. Such a copy ignores the hands-off annotation, since the
// people whom it limits may be able to set that.
func (k Key) isGuard() bool {
	return k.HasWholeSpec() || k.Kind.Group == rbacv1.GroupName || strings.HasSuffix(k.Kind.Kind, "Policy")
}

// isHandsOff reports whether a person has asked Pawl to leave a copy alone. If the item itself sets the annotation,
// that only keeps Automations away from its copies.
func (k Key) isHandsOff(obj metav1.Object, pawlsFields []byte) bool {
	return obj.GetAnnotations()[v1alpha1.AnnotationManaged] == "false" && !k.isGuard() &&
		!bytes.Contains(pawlsFields, []byte(`"f:`+v1alpha1.AnnotationManaged+`"`))
}

// othersSetSpec reports whether another manager has set a field of a spec that Pawl owns as a whole.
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

// SpecPatch returns the JSON patch that gives live exactly this spec, and takes the spec from all other managers. An
// apply cannot do that, since it leaves the fields of other managers.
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
