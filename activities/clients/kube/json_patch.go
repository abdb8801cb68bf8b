package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/core/step"
)

// JSONPatch is a request to edit one object, as RFC 6902 describes.
type JSONPatch struct {
	Resource
	Namespace, Name string
	// Manager is the name under which the API server notes the fields that change.
	Manager    string
	Operations []byte
}

// Patch returns the object as the patch leaves it.
func (a *Actor) Patch(ctx context.Context, p JSONPatch) (*unstructured.Unstructured, error) {
	options, ref := metav1.PatchOptions{FieldManager: p.Manager}, p.ref(p.Namespace, p.Name)
	if isDryRun(ctx) {
		options.DryRun = []string{metav1.DryRunAll}
	}
	objects := a.dynamic.Resource(p.path).Namespace(p.Namespace)
	patched, err := objects.Patch(ctx, p.Name, types.JSONPatchType, p.Operations, options)
	if apierrors.IsNotFound(err) {
		return nil, step.Raced("%s was deleted meanwhile", ref)
	}
	return patched, a.classify(err, "write", ref)
}
