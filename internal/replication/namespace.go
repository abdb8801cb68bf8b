package replication

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Metadata is as much of a namespace or a Tenant as can make a difference to a copy.
type Metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

// MetadataOf returns the metadata of a namespace or a Tenant.
func MetadataOf(obj metav1.Object) Metadata {
	return Metadata{Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: object.UserAnnotations(obj)}
}

// Equal reports whether both give the same copies.
func (m Metadata) Equal(other Metadata) bool {
	return m.Name == other.Name && maps.Equal(m.Labels, other.Labels) && maps.Equal(m.Annotations, other.Annotations)
}

func (m Metadata) variable() map[string]any {
	return map[string]any{"metadata": map[string]any{"name": m.Name, "labels": m.Labels, "annotations": m.Annotations}}
}

// Namespace is a live namespace.
type Namespace struct {
	Metadata
	// Tenant is nil if it belongs to none that exists.
	Tenant *Metadata
}

// TenantNameOf returns the Tenant that a namespace claims to belong to, or "".
func TenantNameOf(namespace Metadata, s settings.Settings) string {
	if s.IsSystem(namespace.Name) {
		return ""
	}
	return namespace.Labels[s.TenantLabel]
}

// TenantMetadata is MetadataOf, but returns nil for a Tenant whose teardown is over.
func TenantMetadata(tenant metav1.Object) *Metadata {
	if object.Released(tenant) {
		return nil
	}
	return new(MetadataOf(tenant))
}

// Reach is the set of namespaces that an owner may write to. The zero value is empty.
type Reach struct {
	// Tenant is the one Tenant whose namespaces are reached. For a TenantResource, the caller sets it after reading the
	// TenantResource's namespace.
	Tenant string

	tenants, namespaces labels.Selector
}

func reachOf(obj v1alpha1.Replicator) (r Reach, err error) {
	switch obj := obj.(type) {
	case *v1alpha1.Tenant:
		r.Tenant = obj.Name
	case *v1alpha1.GlobalTenantResource:
		r.tenants, err = selectorOf("spec.tenantSelector", obj.Spec.TenantSelector)
	case *v1alpha1.Bundle:
		r.namespaces, err = selectorOf("spec.target.namespaceSelector", obj.Spec.Target.NamespaceSelector)
	}
	return r, err
}

// Includes reports whether the namespace is reached.
func (r Reach) Includes(ns Namespace) bool {
	switch {
	case r.namespaces != nil:
		return r.namespaces.Matches(labels.Set(ns.Labels))
	case ns.Tenant == nil:
		return false
	case r.tenants != nil:
		return r.tenants.Matches(labels.Set(ns.Tenant.Labels))
	}
	return ns.Tenant.Name == r.Tenant
}

// NeedsTenants reports whether Includes looks at a namespace's Tenant.
func (r Reach) NeedsTenants() bool { return r.tenants != nil || r.Tenant != "" }

// Selector returns a label selector for at least the namespaces that are reached, or false if there are none.
func (r Reach) Selector(tenantLabel string) (string, bool) {
	switch {
	case r.namespaces != nil:
		return r.namespaces.String(), true
	case r.tenants != nil:
		return tenantLabel, true
	}
	return tenantLabel + "=" + r.Tenant, r.Tenant != ""
}

// maxSelectorValues bounds the time in which the trigger tries a selector on every namespace.
const maxSelectorValues = 2000

// selectorOf takes a selector that is left out to mean everything.
func selectorOf(field string, selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	values := len(selector.MatchLabels)
	for _, requirement := range selector.MatchExpressions {
		values += max(len(requirement.Values), 1)
	}
	if values > maxSelectorValues {
		return nil, step.Permanent("InvalidSpec", "%s has %d labels and values, and the limit is %d: "+
			"give the objects a label in common", field, values, maxSelectorValues)
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, step.Permanent("InvalidSpec", "%s: %v", field, err)
	}
	return parsed, nil
}
