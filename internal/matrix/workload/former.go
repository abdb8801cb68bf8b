package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// Former is the synapse-operator object that a Synapse or bridge replaces. Everything made for it has its name.
type Former struct{ object.Ref }

// FormerOf returns nil unless the policy asks to adopt.
func FormerOf(ref object.Ref, policy v1alpha1.CreationPolicy) *Former {
	if policy != v1alpha1.CreationPolicyAdopt {
		return nil
	}
	return &Former{ref}
}

// PodLabels select its pods.
func (f *Former) PodLabels() map[string]string { return map[string]string{f.label(): f.Name} }

func (f *Former) label() string { return strings.ToLower(f.Kind) + "_cr" }

// Made reports whether synapse-operator made obj for f. The selector of a Deployment or a Service shows that even after
// the owner reference is gone.
func (f *Former) Made(obj *unstructured.Unstructured) bool {
	if f == nil || obj.GetName() != f.Name || object.OwnerOf(obj) != "" {
		return false
	}
	ofService, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", f.label())
	ofDeployment, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", "matchLabels", f.label())
	owners := obj.GetOwnerReferences()
	i := slices.IndexFunc(owners, object.OwnedByGroup(object.GroupSynapseOperator))
	isOwned := i >= 0 && owners[i].Kind == f.Kind && owners[i].Name == f.Name
	return ofService == f.Name || ofDeployment == f.Name || isOwned
}
