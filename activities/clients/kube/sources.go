package kube

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/workload"
	"pawl.dev/pawl/internal/replication"
)

// FindSource returns the metadata of the objects that a source picks, which may be none.
func (c *Client) FindSource(ctx context.Context, source replication.Source) ([]metav1.PartialObjectMetadata, error) {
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
	return list.Items, classify(err, "list the kind", object.Ref{Kind: source.Kind.Kind, Name: "in " + source.Namespace})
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
	content.Data = bytesOf(configMap.Data)
	maps.Copy(content.Data, configMap.BinaryData) // kubectl puts a file there that is not UTF-8.
	return content, nil
}

// ReadInput returns the keys of the ConfigMap or Secret that a spec names, if it names one.
func (c *Client) ReadInput(ctx context.Context, namespace string, input workload.Input) (workload.Files, error) {
	if input.Reference == nil {
		return workload.Files{}, nil
	}
	ref, err := input.Resolve(namespace)
	if err != nil {
		return workload.Files{}, err
	}
	content, err := c.ReadSource(ctx, ref)
	if content != nil {
		return workload.Files{From: ref, Data: content.Data}, nil
	}
	if err == nil {
		err = step.Permanent(ref.Kind+"NotFound", "%s does not exist: create it, or correct %s", ref, input.Field)
	}
	return workload.Files{From: ref}, err
}
