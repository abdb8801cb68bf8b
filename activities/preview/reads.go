package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/bridge"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/operator"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/synapse"
	"pawl.dev/pawl/internal/trust"
	"pawl.dev/pawl/internal/workload"
)

// reads reports whether the steps of an object, with its templates applied, may read an input. Too many only cost a walk.
func (p *planner) reads(obj v1alpha1.Object, input *unstructured.Unstructured) bool {
	ref := object.RefOf(input)
	if ref.Kind == object.Namespace.Name {
		return p.mayReach(obj, input)
	}
	// A spec whose sources cannot be parsed reads none.
	var named []object.Ref
	var sources []replica.Source
	switch obj := obj.(type) {
	case *v1alpha1.Cluster, *v1alpha1.Tenant, *v1alpha1.GitRepo:
		named = onboard.SubjectOf(obj, p.Settings).Inputs(p.Settings.SystemNamespace)
	case *v1alpha1.Bundle:
		sources, _ = trust.Sources(obj, p.Settings.TrustNamespace())
	case *v1alpha1.Catalog:
		named = operator.CatalogInputs(obj, p.Settings.SystemNamespace)
	case *v1alpha1.Synapse:
		named = synapse.Reads(obj)
	case v1alpha1.Appservice:
		b := bridge.Of(obj)
		named = workload.Refs(obj.GetNamespace(), b.ConfigMap, b.Secret)
	}
	if owner, keepsCopies := obj.(v1alpha1.Replicator); keepsCopies {
		copied, _ := replica.OwnerOf(owner).Sources(p.Settings.SystemNamespace)
		sources = append(sources, copied...)
	}
	return slices.Contains(named, ref) || slices.ContainsFunc(sources, func(s replica.Source) bool {
		return s.Kind.GroupKind() == input.GroupVersionKind().GroupKind() && s.Namespace == ref.Namespace && s.Picks(ref.Name, input.GetLabels())
	})
}

func (p *planner) mayReach(obj v1alpha1.Object, namespace *unstructured.Unstructured) bool {
	tenant := replica.TenantNameOf(replica.MetadataOf(namespace), p.Settings)
	switch obj.(type) {
	case *v1alpha1.Tenant:
		return obj.GetName() == tenant
	case *v1alpha1.TenantResource:
		return obj.GetNamespace() == namespace.GetName() || tenant != "" && p.then.homes[obj.GetNamespace()] == tenant
	case *v1alpha1.GlobalTenantResource:
		return tenant != ""
	case *v1alpha1.Bundle:
		return true
	}
	return false
}
