package kube

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// decodingClient passes Pawl's own typed objects through object.Decode, so that no stored value can hang or fail a
// read.
type decodingClient struct{ client.Client }

var apiPackage = reflect.TypeFor[v1alpha1.RunSpec]().PkgPath()

func isTypedOwn(obj runtime.Object) bool { return reflect.TypeOf(obj).Elem().PkgPath() == apiPackage }

func (c decodingClient) Get(
	ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption,
) error {
	if !isTypedOwn(obj) {
		return c.Client.Get(ctx, key, obj, options...)
	}
	raw := &unstructured.Unstructured{}
	return decodeAfter(obj, raw, func() error { return c.Client.Get(ctx, key, raw, options...) })
}

func (c decodingClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	// A long list takes far less memory if it is decoded directly, so that is tried where it cannot hang.
	if !isTypedOwn(list) || !object.HasQuantities(reflect.TypeOf(list)) {
		err := c.Client.List(ctx, list, options...)
		if _, badTime := errors.AsType[*time.ParseError](err); !badTime || !isTypedOwn(list) {
			return err
		}
	}
	raw := &unstructured.UnstructuredList{}
	return decodeAfter(list, raw, func() error { return c.Client.List(ctx, raw, options...) })
}

func (c decodingClient) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, options ...client.PatchOption,
) error {
	if !isTypedOwn(obj) {
		return c.Client.Patch(ctx, obj, patch, options...)
	}
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	raw := &unstructured.Unstructured{}
	raw.SetNamespace(obj.GetNamespace())
	raw.SetName(obj.GetName())
	patch = client.RawPatch(patch.Type(), data)
	return decodeAfter(obj, raw, func() error { return c.Client.Patch(ctx, raw, patch, options...) })
}

// decodeAfter gives raw the kind of typed, makes a request that fills raw, and decodes the answer.
func decodeAfter(typed runtime.Object, raw runtime.Unstructured, request func() error) error {
	raw.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(reflect.TypeOf(typed).Elem().Name()))
	if err := request(); err != nil {
		return err
	}
	return object.Decode(raw.UnstructuredContent(), typed)
}

// Checked is one of Pawl's own objects, with the verdict of object.CheckSpec.
type Checked struct {
	// Object is nil if there is none.
	Object v1alpha1.Object
	// Hold is "" if the spec is fine, or the object is being deleted.
	Hold    object.Hold
	Message string
}

// GetChecked is GetObject for a caller that is about to run the object's steps.
func (c *Client) GetChecked(ctx context.Context, ref object.Ref) (Checked, error) {
	return c.check(ctx, ref, func(raw *unstructured.Unstructured) (bool, error) { return c.Get(ctx, ref, raw) })
}

// AddFirstFinalizer is GetChecked that also adds Pawl's finalizer, to a version of the object that has none at all.
// It fails as a race if the object has another version by now.
func (c *Client) AddFirstFinalizer(ctx context.Context, ref object.Ref, version string) (Checked, error) {
	return c.check(ctx, ref, func(raw *unstructured.Unstructured) (bool, error) {
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": version, "finalizers": []string{v1alpha1.Finalizer}},
		})
		if err == nil {
			err = c.api.Patch(ctx, raw, client.RawPatch(types.MergePatchType, patch))
		}
		return err == nil, classify(err, "update", ref)
	})
}

func (c *Client) check(
	ctx context.Context, ref object.Ref, fetch func(*unstructured.Unstructured) (bool, error),
) (checked Checked, _ error) {
	obj, err := newObject(ref)
	if err != nil {
		return checked, err
	}
	raw, began := rawObject(ref), time.Now()
	if found, err := fetch(raw); !found {
		return checked, err
	}
	checked.Object = obj
	if !object.Deleting(raw) {
		checked.Hold, checked.Message = object.CheckSpec(raw, obj)
	}
	c.remember(ctx, rawKey(ref), sighting{obj: raw.DeepCopy(), at: began})
	return checked, object.Decode(raw.Object, obj)
}

// rawObject returns one of Pawl's own objects with nothing but its name.
func rawObject(ref object.Ref) *unstructured.Unstructured {
	return named(v1alpha1.GroupVersion.WithKind(ref.Parent().Kind), ref.Namespace, ref.Name)
}

func rawKey(ref object.Ref) object.Ref {
	return KeyOf(v1alpha1.GroupVersion.WithKind(ref.Parent().Kind), ref.Namespace, ref.Name)
}

func newObject(ref object.Ref) (v1alpha1.Object, error) {
	kind, err := object.FindKind(ref.Kind)
	if err != nil {
		return nil, err
	}
	if kind.New == nil {
		return nil, step.Permanent("InvalidSpec", "%s", ref.WhyNoObject())
	}
	return kind.New(), nil
}

// checkValues keeps from the API server a value that it would never finish decoding.
func checkValues(obj *unstructured.Unstructured) error {
	if err := object.CheckManifest(obj); err != nil {
		return step.Permanent("InvalidItem", "%s: %v", object.RefOf(obj), err)
	}
	return nil
}
