package replication

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// Metadata is as much of a namespace or a Tenant as can make a difference to a copy.
type Metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

// MetadataOf returns that of a namespace or a Tenant.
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

// TenantMetadata returns nil for a Tenant that is gone.
func TenantMetadata(tenant metav1.Object) *Metadata {
	if object.Released(tenant) {
		return nil
	}
	return new(MetadataOf(tenant))
}
