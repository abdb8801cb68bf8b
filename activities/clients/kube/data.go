package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// holdsData reports whether the resource is ConfigMaps or Secrets, whose objects are often large.
func (r Resource) holdsData() bool {
	return r.Kind.Group == "" && (r.Kind.Kind == "ConfigMap" || r.Kind.Kind == "Secret")
}

// applyData is a server-side apply of a ConfigMap or Secret. It asks for the answer in protobuf and uncompressed, so
// that both sides only copy the values. JSON and gzip would each go through them byte by byte.
func (a *Actor) applyData(
	ctx context.Context, r Resource, namespace, name string, body []byte, options metav1.PatchOptions,
) (*unstructured.Unstructured, error) {
	var typed runtime.Object = &corev1.ConfigMap{}
	if r.Kind.Kind == "Secret" {
		typed = &corev1.Secret{}
	}
	err := a.core.Patch(types.ApplyPatchType).UseProtobufAsDefault().SetHeader("Accept-Encoding", "identity").
		Namespace(namespace).Resource(r.path.Resource).Name(name).
		VersionedParams(&options, metav1.ParameterCodec).Body(body).Do(ctx).Into(typed)
	if err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(r.Kind)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &unstructured.Unstructured{Object: content}, err
}
