package object

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/text"
)

// Watch returns the entry of status.watched for obj. The digest leaves out metadata and status, which others change
// freely. It is keyed by the UID, so that it cannot confirm a guess at a secret.
func Watch(obj *unstructured.Unstructured) v1alpha1.WatchedObject {
	content := maps.Clone(obj.Object)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, field)
	}
	if obj.GetKind() == "Pod" {
		content = nil // The scheduler and others write its spec.
	}
	watched := Missing(RefOf(obj))
	watched.Digest, watched.State = text.KeyedHash(string(obj.GetUID()), content, 8), readiness.Of(obj).State
	return watched
}

// Missing returns the entry of status.watched for an absent object, whose creation should start a run.
func Missing(ref Ref) v1alpha1.WatchedObject {
	return v1alpha1.WatchedObject{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// WatchedRef returns the name of a watched object.
func WatchedRef(watched v1alpha1.WatchedObject) Ref {
	return Ref{Kind: watched.Kind, Namespace: watched.Namespace, Name: watched.Name}
}

// IsCustom reports whether a kind is not built into Kubernetes.
func IsCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

// HoldsData reports whether deleting an object of the kind can destroy data. Pawl's own kinds leave an archive.
func HoldsData(kind schema.GroupKind) bool {
	switch kind.Group {
	case "":
		return slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace"}, kind.Kind)
	case v1alpha1.GroupVersion.Group, "apiregistration.k8s.io":
		return false
	}
	// The scheme lacks CRDs, so they hold data too. The suffix k8s.io would not tell: VolumeSnapshots have it.
	return !scheme.Scheme.IsGroupRegistered(kind.Group)
}

// RefOf names any object. Another project's kind is given with its group, as Pawl may have a kind of the same name.
func RefOf(obj *unstructured.Unstructured) Ref {
	ref := Ref{Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
	kind := obj.GroupVersionKind().GroupKind()
	if IsCustom(kind) && kind.Group != v1alpha1.GroupVersion.Group {
		ref.Kind = kind.String()
	}
	return ref
}
