package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// Former is the object of synapse-operator's that a Synapse or bridge takes the place of. All that was made for it has its name.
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

// Made reports whether obj was made for it. A Deployment and a Service tell by their selector, even once their owner is gone.
func (f *Former) Made(obj *unstructured.Unstructured) bool {
	if f == nil || obj.GetName() != f.Name || object.OwnerOf(obj) != "" {
		return false
	}
	ofService, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", f.label())
	ofDeployment, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", "matchLabels", f.label())
	owners := obj.GetOwnerReferences()
	i := slices.IndexFunc(owners, object.OwnedByGroup(object.GroupSynapseOperator))
	return ofService == f.Name || ofDeployment == f.Name || i >= 0 && owners[i].Kind == f.Kind && owners[i].Name == f.Name
}
