package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReadVersion returns an object as it was at a resource version, for a pinned pass. It fails as superseded once the
// API server has forgotten that version, which takes five minutes or more.
func (a *Actor) ReadVersion(
	ctx context.Context, r Resource, namespace, name, version string,
) (*unstructured.Unstructured, error) {
	listed, err := a.dynamic.Resource(r.path).Namespace(namespace).List(ctx, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", name).String(),
		ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	})
	switch {
	case apierrors.IsResourceExpired(err), err == nil && len(listed.Items) == 0:
		return nil, step.Superseded()
	case err != nil:
		return nil, a.classify(err, "read", r.ref(namespace, name))
	}
	return &listed.Items[0], nil
}

// pinned returns the version of one of Pawl's objects with which a pass began.
func (r *LiveReader) pinned(ctx context.Context, target step.Target) (v1alpha1.Object, error) {
	kind, err := object.FindKind(target.Parent().Kind)
	if err != nil {
		return nil, err
	}
	actor, err := r.client.As("")
	if err != nil {
		return nil, err
	}
	resource := ClusterScoped(v1alpha1.GroupVersion.WithKind(kind.Name), kind.Plural)
	resource.Namespaced = target.Namespace != ""
	read, err := actor.ReadVersion(ctx, resource, target.Namespace, target.Name, target.ResourceVersion())
	if err != nil {
		return nil, err
	}
	obj := kind.New()
	return obj, object.Decode(read.Object, obj)
}
