package object

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/text"
)

// Watch returns the entry of status.watched for obj. Its digest leaves out metadata and status,
// which others change freely, and is keyed by the UID, so that it confirms no guess at a secret.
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

// Missing returns the entry of status.watched for an object whose return should start a run.
func Missing(ref Ref) v1alpha1.WatchedObject {
	return v1alpha1.WatchedObject{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// WatchedRef returns the name of a watched object.
func WatchedRef(watched v1alpha1.WatchedObject) Ref {
	return Ref{Kind: watched.Kind, Namespace: watched.Namespace, Name: watched.Name}
}

// IsCustom reports whether a kind comes from another project than Kubernetes.
func IsCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

// RefOf names any object. Another project's kind is given with its group, as it may share its name with one of Pawl's.
func RefOf(obj *unstructured.Unstructured) Ref {
	ref := Ref{Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
	kind := obj.GroupVersionKind().GroupKind()
	if IsCustom(kind) && kind.Group != v1alpha1.GroupVersion.Group {
		ref.Kind = kind.String()
	}
	return ref
}
