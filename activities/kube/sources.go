package kube

import (
	"bytes"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/step"
)

// FindSource returns the metadata of the objects that a source picks, which may be none.
func (c *Client) FindSource(ctx context.Context, source replica.Source) ([]metav1.PartialObjectMetadata, error) {
	if source.Selector == nil {
		var metadata metav1.PartialObjectMetadata
		metadata.SetGroupVersionKind(source.Kind)
		if found, err := c.Get(ctx, object.Ref{Kind: source.Kind.Kind, Namespace: source.Namespace, Name: source.Name}, &metadata); !found {
			return nil, err
		}
		return []metav1.PartialObjectMetadata{metadata}, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(source.Kind.GroupVersion().WithKind(source.Kind.Kind + "List"))
	err := c.api.List(ctx, &list, client.InNamespace(source.Namespace), client.MatchingLabelsSelector{Selector: source.Selector})
	return list.Items, sortError(err, "list the kind", object.Ref{Kind: source.Kind.Kind, Name: "in " + source.Namespace})
}

// ReadSource returns a Secret, or a ConfigMap's keys as a Secret without a type. It returns nil if there is none.
func (c *Client) ReadSource(ctx context.Context, ref object.Ref) (*corev1.Secret, error) {
	content := &corev1.Secret{}
	if ref.Kind == "Secret" {
		if found, err := c.Get(ctx, ref, content); !found {
			return nil, err
		}
		return content, nil
	}
	var configMap corev1.ConfigMap
	if found, err := c.Get(ctx, ref, &configMap); !found {
		return nil, err
	}
	content.Data = map[string][]byte{}
	maps.Copy(content.Data, configMap.BinaryData)
	for key, value := range configMap.Data {
		content.Data[key] = []byte(value)
	}
	return content, nil
}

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
