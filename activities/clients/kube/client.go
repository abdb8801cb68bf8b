// Package kube reads and writes Kubernetes for the steps. Every error that it returns is sorted.
package kube

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

const fieldManager = "pawl"

// Client talks to the API server. It has no cache, so a step sees what the step before it wrote.
type Client struct {
	api    client.Client
	config *rest.Config
	// mapper takes the place of api's own in Resolve, once that is out of date.
	mapper atomic.Pointer[meta.RESTMapper]
}

// New returns a client. It does not connect yet.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeGuard{next} })
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	return &Client{api: overlayClient{client.WithFieldOwner(api, fieldManager)}, config: config}, nil
}

// Get fills obj with the named object, and reports whether there is one.
func (c *Client) Get(ctx context.Context, ref object.Ref, obj client.Object) (bool, error) {
	err := c.api.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, classify(err, "read", ref)
}

// GetObject returns one of Pawl's own objects, or nil if there is none.
func (c *Client) GetObject(ctx context.Context, ref object.Ref) (v1alpha1.Object, error) {
	kind, err := object.FindKind(ref.Kind)
	if err != nil {
		return nil, err
	}
	if kind.Name == object.Resolution.Name {
		return nil, step.Permanent("InvalidSpec", "%s is no object, and runs by itself whenever an Operator or a Catalog changes: name one of those", ref)
	}
	if kind.New == nil {
		return nil, step.Permanent("InvalidSpec", "%s is no object of Pawl's: name the Tenant, resource or Bundle whose copies it holds, "+
			"or an AutomationRun that `pawl describe %s` lists", ref, ref.Arguments())
	}
	obj := kind.New()
	if found, err := c.Get(ctx, ref, obj); !found {
		return nil, err
	}
	return obj, nil
}

// ListObjects returns Pawl's own objects of a kind in a namespace.
func (c *Client) ListObjects(ctx context.Context, kind object.Kind, namespace string) ([]v1alpha1.Object, error) {
	listed, err := c.List(ctx, v1alpha1.GroupVersion.WithKind(kind.Name), namespace, nil)
	objects := make([]v1alpha1.Object, len(listed))
	for i, item := range listed {
		objects[i] = kind.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, objects[i]); err != nil {
			return nil, err
		}
	}
	return objects, err
}

// List returns the objects of any kind in a namespace that have the labels.
func (c *Client) List(ctx context.Context, kind schema.GroupVersionKind, namespace string, labels map[string]string) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	err := c.api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(labels))
	return list.Items, classify(err, "list the kind", object.Ref{Kind: kind.Kind, Name: "in " + namespace})
}

// CreateObject creates one of Pawl's own objects, and reports whether its name was free.
func (c *Client) CreateObject(ctx context.Context, manifest *unstructured.Unstructured, dryRun ...string) (bool, error) {
	err := c.api.Create(ctx, manifest.DeepCopy(), &client.CreateOptions{DryRun: dryRun})
	return err == nil, classify(client.IgnoreAlreadyExists(err), "create", object.RefOf(manifest))
}

// DeleteObject deletes one of Pawl's own objects, and not a namesake that has replaced it.
func (c *Client) DeleteObject(ctx context.Context, ref object.Ref, obj v1alpha1.Object) error {
	return classify(client.IgnoreNotFound(c.api.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})), "delete", ref)
}

// Serves reports whether the API server knows another project's kind.
func (c *Client) Serves(kind schema.GroupVersionKind) (bool, error) {
	_, served, err := c.Resolve(kind)
	return served, err
}

// EditMetadata applies edit to obj and stores the difference. It fails if obj has changed since it was read.
func (c *Client) EditMetadata(ctx context.Context, ref object.Ref, obj v1alpha1.Object, edit func()) error {
	before := obj.DeepCopyObject().(client.Object)
	edit()
	return classify(c.api.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})), "update", ref)
}
