package kube

import (
	"context"
	"encoding/json"
	"errors"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// CRDs is the resource of that name.
var CRDs = ClusterScoped(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, "customresourcedefinitions")

// Namespaced is ClusterScoped for a kind in namespaces.
func Namespaced(kind schema.GroupVersionKind, plural string) Resource {
	r := ClusterScoped(kind, plural)
	r.Namespaced = true
	return r
}

// CRDName returns the name that the kind's CRD has, if it has one. It is "" where there can be none.
func (r Resource) CRDName() string {
	if r.path.Group == "" {
		return ""
	}
	return r.path.GroupResource().String()
}

// ReadStrictly is Read that returns nil only if the API server says of that very object that it is not there.
// It answers 404 for a kind that it no longer serves, too.
func (a *Actor) ReadStrictly(ctx context.Context, r Resource, namespace, name string) (*unstructured.Unstructured, error) {
	if obj, known := inSketch(ctx, r, namespace, name); known {
		return obj, nil
	}
	live, err := a.dynamic.Resource(r.path).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		if details := status.ErrStatus.Details; details != nil && details.Name == name {
			return nil, nil
		}
	}
	if err != nil {
		return nil, a.sort(err, "read", r.ref(namespace, name))
	}
	return live, nil
}

// ApplyWhole is Apply that returns the whole object.
func (a *Actor) ApplyWhole(ctx context.Context, r Resource, namespace, name, manager string, body []byte) (*unstructured.Unstructured, error) {
	options := metav1.PatchOptions{FieldManager: manager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore}
	written, err := a.dynamic.Resource(r.path).Namespace(namespace).Patch(ctx, name, types.ApplyPatchType, body, options)
	return written, a.sort(err, "write", r.ref(namespace, name))
}

// OpenAPI returns the schemas of an API group and version, or nil if none are published.
func (c *Client) OpenAPI(ctx context.Context, version schema.GroupVersion) ([]byte, error) {
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	place := path.Join("apis", version.String())
	if version.Group == "" {
		place = path.Join("api", version.Version)
	}
	document, err := api.RESTClient().Get().AbsPath("openapi/v3", place).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return nil, sortError(client.IgnoreNotFound(err), "read", object.Ref{Kind: "the schemas of", Name: version.String()})
	}
	return document, nil
}

// PatchStatus merges fields into the status of one of Pawl's objects. It is for what must not pass through a history.
func (c *Client) PatchStatus(ctx context.Context, target step.Target, fields map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": target.UID}, "status": fields})
	if err != nil {
		return err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(target.Kind))
	obj.SetNamespace(target.Namespace)
	obj.SetName(target.Name)
	return sortError(c.api.Status().Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch)), "write the status of", target.Ref)
}

// StoreRecord writes a part of the owner's record, as Get has filled it, and fails if that has changed since.
func (o Owned) StoreRecord(ctx context.Context, obj client.Object) error {
	object.Mark(obj, o.Step.Target.Ref, object.ManagedAsRecord)
	ref := object.Ref{Kind: "Secret", Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if obj.GetUID() == "" {
		return sortError(o.Client.api.Create(ctx, obj), "create", ref)
	}
	return sortError(o.Client.api.Update(ctx, obj), "update", ref)
}
