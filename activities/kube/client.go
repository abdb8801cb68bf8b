// Package kube reads and writes Kubernetes for the steps. Every error that it returns is sorted.
package kube

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

const fieldManager = "pawl"

// Client talks to the API server. It has no cache, so a step sees what the step before it wrote.
type Client struct {
	api client.Client
}

// New returns a client. It does not connect yet.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	return &Client{api: client.WithFieldOwner(api, fieldManager)}, nil
}

// Get fills obj with the named object, and reports whether there is one.
func (c *Client) Get(ctx context.Context, ref object.Ref, obj client.Object) (bool, error) {
	err := c.api.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, sortError(err, "read", ref)
}

// GetObject returns one of Pawl's own objects, or nil if there is none.
func (c *Client) GetObject(ctx context.Context, ref object.Ref) (v1alpha1.Object, error) {
	kind, err := object.FindKind(ref.Kind)
	if err != nil {
		return nil, err
	}
	obj := kind.New()
	if found, err := c.Get(ctx, ref, obj); !found {
		return nil, err
	}
	return obj, nil
}

// EditMetadata applies edit to obj and stores the difference. It fails if obj has changed since it was read.
func (c *Client) EditMetadata(ctx context.Context, ref object.Ref, obj v1alpha1.Object, edit func()) error {
	before := obj.DeepCopyObject().(client.Object)
	edit()
	return sortError(c.api.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})), "update", ref)
}
