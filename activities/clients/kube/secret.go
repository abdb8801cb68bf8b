package kube

import (
	"bytes"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReplaceSecret gives a Secret exactly the desired data, where Apply would leave other keys. live is what Get filled,
// or nil; the write fails if it has changed since. A write of metadata alone is bookkeeping, and no Change.
func (o Owned) ReplaceSecret(ctx context.Context, live, desired *corev1.Secret) (step.Result, error) {
	if live == nil {
		return o.Create(ctx, desired)
	}
	if object.Deleting(live) {
		return step.Result{}, step.StillDeleting(object.Ref{Kind: "Secret", Namespace: live.Namespace, Name: live.Name})
	}
	sameData := maps.EqualFunc(live.Data, desired.Data, bytes.Equal)
	if !sameData && live.Immutable != nil && *live.Immutable {
		return o.recreateSecret(ctx, live, desired)
	}
	next := live.DeepCopy()
	next.Data = desired.Data
	for key, value := range desired.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
	marked, err := o.marked(next)
	if err != nil {
		return step.Result{}, err
	}
	if sameData && maps.Equal(live.Labels, marked.GetLabels()) && maps.Equal(live.Annotations, marked.GetAnnotations()) {
		return step.Result{}, nil
	}
	result, err := o.write(ctx, step.Update, marked, "")
	if sameData {
		result.Changes = nil
	}
	return result, err
}

func (o Owned) recreateSecret(ctx context.Context, live, desired *corev1.Secret) (step.Result, error) {
	return step.Sequence(
		func() (step.Result, error) { return o.Remove(ctx, live) },
		func() (step.Result, error) { return o.Create(ctx, desired) },
	)
}
