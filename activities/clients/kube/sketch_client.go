package kube

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sketching is a client that obeys the Sketch in a context. It tries each write on the API server, which adds its defaults and its objections.
type sketching struct{ client.Client }

func (c sketching) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if s := SketchIn(ctx); s != nil {
		kind, err := c.GroupVersionKindFor(obj)
		if err != nil {
			return err
		}
		if entry, known := s.find(place{kind.GroupKind(), key.Namespace, key.Name}); entry.obj != nil {
			return fill(obj, entry.obj)
		} else if known {
			return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
		}
	}
	return c.Client.Get(ctx, key, obj, options...)
}

func (c sketching) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	s := SketchIn(ctx)
	if s == nil {
		return c.Client.List(ctx, list, options...)
	}
	kind, err := c.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	asked := (&client.ListOptions{}).ApplyOptions(options)
	asked.Limit = 0 // Pages could not be kept in order.
	if err := c.Client.List(ctx, list, asked); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	items = slices.DeleteFunc(items, func(item runtime.Object) bool { return s.replaces(kind.GroupKind(), item.(metav1.Object)) })
	for _, obj := range s.list(kind.GroupKind(), asked.Namespace, asked.LabelSelector) {
		if !hasFields(obj, asked.FieldSelector) {
			continue
		}
		item, err := c.itemOf(list, kind)
		if err == nil {
			err = fill(item, obj)
		}
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b runtime.Object) int { return byName(a.(metav1.Object), b.(metav1.Object)) })
	return meta.SetList(list, items)
}

func (c sketching) itemOf(list client.ObjectList, kind schema.GroupVersionKind) (runtime.Object, error) {
	switch list.(type) {
	case *unstructured.UnstructuredList:
		return &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}, nil
	}
	return c.Scheme().New(kind)
}

func (s *Sketch) replaces(kind schema.GroupKind, live metav1.Object) bool {
	_, known := s.find(place{kind, live.GetNamespace(), live.GetName()})
	return known
}

func hasFields(obj *unstructured.Unstructured, selector fields.Selector) bool {
	if selector == nil {
		return true
	}
	values := fields.Set{}
	for _, requirement := range selector.Requirements() {
		values[requirement.Field], _, _ = unstructured.NestedString(obj.Object, strings.Split(requirement.Field, ".")...)
	}
	return selector.Matches(values)
}

func (c sketching) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	s := SketchIn(ctx)
	if s == nil {
		return c.Client.Create(ctx, obj, options...)
	}
	next, err := c.unstructured(obj)
	if err != nil {
		return err
	}
	entry, known := s.find(placeOf(next))
	if entry.obj != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: next.GetKind()}, next.GetName())
	}
	if !s.CreatesNamespace(next.GetNamespace()) {
		err := c.Client.Create(ctx, next, append(options, client.DryRunAll)...)
		madeRoom := known && (apierrors.IsAlreadyExists(err) || isOverQuota(err))
		if err != nil && !madeRoom && !s.createsRole(next, err) {
			return err
		}
	}
	next.SetUID(uuid.NewUUID())
	next.SetCreationTimestamp(metav1.Now())
	if err := fill(obj, next); err != nil {
		return err
	}
	if next.GetKind() == "Secret" && next.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
		// As the controller manager would.
		next.Object["data"] = map[string]any{corev1.ServiceAccountTokenKey: base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	}
	s.Put(next, true)
	return nil
}

// createsRole reports whether a binding was refused only for the lack of a role that the plan creates.
func (s *Sketch) createsRole(binding *unstructured.Unstructured, err error) bool {
	role, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	at := place{kind: schema.GroupKind{Group: role["apiGroup"], Kind: role["kind"]}, name: role["name"]}
	if role["kind"] == "Role" {
		at.namespace = binding.GetNamespace()
	}
	entry, _ := s.find(at)
	return entry.isNew && apierrors.IsNotFound(err)
}

func (c sketching) Update(ctx context.Context, obj client.Object, options ...client.UpdateOption) error {
	s := SketchIn(ctx)
	if s == nil {
		return c.Client.Update(ctx, obj, options...)
	}
	next, err := c.unstructured(obj)
	if err != nil {
		return err
	}
	entry, _ := s.find(placeOf(next))
	if !entry.isNew {
		if err := c.Client.Update(ctx, next, append(options, client.DryRunAll)...); err != nil {
			return err
		}
	}
	s.Put(next, entry.isNew)
	return fill(obj, next)
}

func (c sketching) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	s := SketchIn(ctx)
	if s == nil {
		return c.Client.Delete(ctx, obj, options...)
	}
	going, err := c.unstructured(obj)
	if err == nil {
		s.Delete(going)
	}
	return err
}

func (c sketching) unstructured(obj client.Object) (*unstructured.Unstructured, error) {
	kind, kindErr := c.GroupVersionKindFor(obj)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err = errors.Join(kindErr, err); err != nil {
		return nil, err
	}
	converted := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}
	converted.SetGroupVersionKind(kind)
	return converted, nil
}

func fill(obj runtime.Object, from *unstructured.Unstructured) error {
	if whole, ok := obj.(*unstructured.Unstructured); ok {
		whole.Object = from.DeepCopy().Object
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, obj)
}
