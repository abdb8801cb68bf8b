package kube

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// accessFields has the kinds that grant or limit access. With each go the fields in which an addition changes who gets
// what, as `ingress: [{}]` opens a default-deny policy.
var accessFields = map[string][]string{
	"Role.rbac.authorization.k8s.io":               {"rules"},
	"ClusterRole.rbac.authorization.k8s.io":        {"rules"},
	"RoleBinding.rbac.authorization.k8s.io":        {"subjects"},
	"ClusterRoleBinding.rbac.authorization.k8s.io": {"subjects"},
	"NetworkPolicy.networking.k8s.io":              {"spec.podSelector", "spec.ingress", "spec.egress"},
	"ResourceQuota":                                {"spec.scopes", "spec.scopeSelector"},
	"LimitRange":                                   nil,
}

// accessDefaults are what the API server itself adds within those fields.
var accessDefaults = []string{"apiGroup", "protocol"}

func groupKindOf(obj *unstructured.Unstructured) string {
	return obj.GroupVersionKind().GroupKind().String()
}

// ControlsAccess reports whether an addition to an object of this kind can change who may do what.
func ControlsAccess(obj *unstructured.Unstructured) bool {
	_, controls := accessFields[groupKindOf(obj)]
	return controls
}

// addedAccess returns what admission has added to the accessFields in a server-side apply, by the path of each field.
// The API server takes each of these fields as a whole, so no other manager has a share in one that was sent.
func addedAccess(stored, desired *unstructured.Unstructured) map[string]any {
	found := map[string]any{}
	for _, field := range accessFields[groupKindOf(desired)] {
		path := strings.Split(field, ".")
		has, _, _ := unstructured.NestedFieldNoCopy(stored.Object, path...)
		wants, _, _ := unstructured.NestedFieldNoCopy(desired.Object, path...)
		entries, isMap := has.(map[string]any)
		if isEmpty := isMap && len(entries) == 0; !isEmpty && (wants != nil || !isManaged(stored, path[len(path)-1])) {
			addExtras(found, field, has, wants)
		}
	}
	return found
}

// isManaged reports whether some client has written a field of that name. What admission adds has no manager.
func isManaged(obj *unstructured.Unstructured, name string) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+name+`"`))
	})
}

func addExtras(found map[string]any, path string, stored, desired any) {
	storedItems, _ := stored.([]any)
	desiredItems, _ := desired.([]any)
	if desired == nil && stored != nil || len(storedItems) != len(desiredItems) {
		found[path] = stored
		return
	}
	for i, item := range desiredItems {
		addExtras(found, fmt.Sprintf("%s[%d]", path, i), counterpart(storedItems, item, i), item)
	}
	storedFields, _ := stored.(map[string]any)
	desiredFields, _ := desired.(map[string]any)
	for name, value := range storedFields {
		if !slices.Contains(accessDefaults, name) {
			addExtras(found, path+"."+name, value, desiredFields[name])
		}
	}
}
