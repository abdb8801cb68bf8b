package kube

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/workload"
)

// ReadInput returns the keys of the ConfigMap or Secret that a spec names, if it names one.
func (c *Client) ReadInput(ctx context.Context, namespace string, input workload.Input) (workload.Files, error) {
	if input.Reference == nil {
		return workload.Files{}, nil
	}
	ref, err := input.Resolve(namespace)
	if err != nil {
		return workload.Files{}, err
	}
	files, found, err := c.ReadFiles(ctx, ref)
	if err == nil && !found {
		err = step.Permanent(ref.Kind+"NotFound", "%s does not exist: create it, or correct %s", ref, input.Field)
	}
	return files, err
}

// ReadFiles returns the keys of a ConfigMap or Secret, and whether there is one.
func (c *Client) ReadFiles(ctx context.Context, ref object.Ref) (workload.Files, bool, error) {
	if ref.Kind == "Secret" {
		var secret corev1.Secret
		found, err := c.Get(ctx, ref, &secret)
		return workload.Files{From: ref, Data: secret.Data}, found, err
	}
	var configMap corev1.ConfigMap
	found, err := c.Get(ctx, ref, &configMap)
	data := bytesOf(configMap.Data)
	maps.Copy(data, configMap.BinaryData) // kubectl puts a file there that is not UTF-8.
	return workload.Files{From: ref, Data: data}, found, err
}
