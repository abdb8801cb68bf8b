package replica

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
)

// Metadata is as much of a namespace or a Tenant as can make a difference to a copy.
type Metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

// MetadataOf leaves out the annotations that repeat a spec or steer a run.
func MetadataOf(obj metav1.Object) Metadata {
	annotations := maps.Clone(obj.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool { return key == corev1.LastAppliedConfigAnnotation || isPawls(key) })
	return Metadata{Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: annotations}
}

func isPawls(key string) bool { return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") }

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
