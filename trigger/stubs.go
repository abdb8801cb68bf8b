package trigger

import (
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/object"
)

// stub stands for an object whose content is not kept.
type stub struct {
	metav1.ObjectMeta
	version string
	state   string
	owner   string
	// expires is that of a Secret's certificate, in Unix seconds.
	expires int64
}

func stubOf(obj metav1.Object, version string) *stub {
	return &stub{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(), Generation: obj.GetGeneration()},
		version:    version, owner: object.OwnerOf(obj),
	}
}

func decodeAs(kind string, empty func() any) cache.TransformFunc {
	return func(obj any) (any, error) {
		raw, ok := obj.(*unstructured.Unstructured)
		if !ok {
			return obj, nil
		}
		raw.SetManagedFields(nil)
		unstructured.RemoveNestedField(raw.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
		typed := empty()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed); err != nil {
			// An error here would stop the watch of the whole kind.
			slog.Error("Cannot decode an object, which is left alone", "object", object.Ref{Kind: kind, Namespace: raw.GetNamespace(), Name: raw.GetName()}.ID(), "error", err)
			return stubOf(raw, ""), nil
		}
		return typed, nil
	}
}

func keepDigest(obj any) (any, error) {
	if raw, ok := obj.(*unstructured.Unstructured); ok {
		watched := object.Watch(raw)
		made := stubOf(raw, watched.Digest)
		made.state, made.expires = watched.State, expiryOf(raw)
		return made, nil
	}
	return obj, nil
}

func keepVersion(obj any) (any, error) {
	if raw, ok := obj.(*metav1.PartialObjectMetadata); ok {
		return stubOf(raw, raw.ResourceVersion), nil
	}
	return obj, nil
}
