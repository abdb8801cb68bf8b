package kube

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"reflect"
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

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// overlayClient obeys the Overlay in a context. It tries each write as a dry run on the API server, which adds
// defaults and may refuse the write.
type overlayClient struct{ client.Client }

func (c overlayClient) Get(
	ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption,
) error {
	if o := OverlayIn(ctx); o != nil {
		kind, err := c.GroupVersionKindFor(obj)
		if err != nil {
			return err
		}
		if entry, known := o.find(objectKey{kind.GroupKind(), key.Namespace, key.Name}); entry.obj != nil {
			return fill(obj, entry.obj)
		} else if known {
			return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
		}
	}
	return c.Client.Get(ctx, key, obj, options...)
}

func (c overlayClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	o := OverlayIn(ctx)
	if o == nil {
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
	items = slices.DeleteFunc(items, func(item runtime.Object) bool {
		return o.replaces(kind.GroupKind(), item.(metav1.Object))
	})
	itemType := reflect.ValueOf(list).Elem().FieldByName("Items").Type().Elem()
	for _, obj := range o.list(kind.GroupKind(), asked.Namespace, asked.LabelSelector) {
		if !hasFields(obj, asked.FieldSelector) {
			continue
		}
		item := reflect.New(itemType).Interface().(runtime.Object)
		if err := fill(item, obj); err != nil {
			return err
		}
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b runtime.Object) int { return byName(a.(metav1.Object), b.(metav1.Object)) })
	return meta.SetList(list, items)
}

func (o *Overlay) replaces(kind schema.GroupKind, live metav1.Object) bool {
	_, known := o.find(objectKey{kind, live.GetNamespace(), live.GetName()})
	return known
}

func hasFields(obj *unstructured.Unstructured, selector fields.Selector) bool {
	if selector == nil {
		return true
	}
	values := fields.Set{}
	for _, r := range selector.Requirements() {
		values[r.Field], _, _ = unstructured.NestedString(obj.Object, strings.Split(r.Field, ".")...)
	}
	return selector.Matches(values)
}

func (c overlayClient) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	o := OverlayIn(ctx)
	if o == nil {
		return c.Client.Create(ctx, obj, options...)
	}
	next, err := toUnstructured(c, obj)
	if err != nil {
		return err
	}
	entry, known := o.find(keyOf(next))
	if entry.obj != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: next.GetKind()}, next.GetName())
	}
	if !o.Unvalidated && !o.CreatesNamespace(next.GetNamespace()) {
		err := c.Client.Create(ctx, next, append(options, client.DryRunAll)...)
		// The overlay has deleted the object that holds the name or fills the quota.
		madeRoom := known && (apierrors.IsAlreadyExists(err) || isOverQuota(err))
		if err != nil && !madeRoom && !o.createsRole(next, err) {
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
		token := base64.StdEncoding.EncodeToString([]byte(rand.Text()))
		next.Object["data"] = map[string]any{corev1.ServiceAccountTokenKey: token}
	}
	o.Put(next, true)
	return nil
}

// createsRole reports whether a binding was refused only for the lack of a role that the plan creates.
func (o *Overlay) createsRole(binding *unstructured.Unstructured, err error) bool {
	role, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	key := objectKey{kind: schema.GroupKind{Group: role["apiGroup"], Kind: role["kind"]}, name: role["name"]}
	if role["kind"] == "Role" {
		key.namespace = binding.GetNamespace()
	}
	entry, _ := o.find(key)
	return entry.isNew && apierrors.IsNotFound(err)
}

func (c overlayClient) Update(ctx context.Context, obj client.Object, options ...client.UpdateOption) error {
	o := OverlayIn(ctx)
	if o == nil {
		return c.Client.Update(ctx, obj, options...)
	}
	next, err := toUnstructured(c, obj)
	if err != nil {
		return err
	}
	entry, _ := o.find(keyOf(next))
	if !o.Unvalidated && !entry.isNew {
		if err := c.Client.Update(ctx, next, append(options, client.DryRunAll)...); err != nil {
			return err
		}
	}
	o.Put(next, entry.isNew)
	return fill(obj, next)
}

func (c overlayClient) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	o := OverlayIn(ctx)
	if o == nil {
		return c.Client.Delete(ctx, obj, options...)
	}
	deleted, err := toUnstructured(c, obj)
	if err == nil {
		o.Delete(deleted)
	}
	return err
}

func toUnstructured(c client.Client, obj client.Object) (*unstructured.Unstructured, error) {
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
	return object.Decode(from.Object, obj)
}

var errWriteInPlan = errors.New("a step tried to write during a plan")

// dryDeleteKey marks the context of a DELETE that is a dry run.
type dryDeleteKey struct{}

// writeGuard is the last defence against a step that writes in a dry run. It also enforces step.ReadOnly.
type writeGuard struct{ http.RoundTripper }

func (g writeGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Context().Value(dryDeleteKey{}) != nil {
		// The body says so already, but an audit log shows only the URL.
		r = r.Clone(r.Context())
		query := r.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		r.URL.RawQuery = query.Encode()
		return g.RoundTripper.RoundTrip(r)
	}
	// The API server ignores the query of a DELETE that has a body.
	isTrial := r.Method != http.MethodDelete && r.URL.Query().Get("dryRun") == metav1.DryRunAll
	isRead := r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/apis/authorization.k8s.io/")
	if isRead || isTrial {
		return g.RoundTripper.RoundTrip(r)
	}
	if isDryRun(r.Context()) {
		return nil, errWriteInPlan
	}
	if err := step.GuardWrite(r.Context()); err != nil {
		return nil, err
	}
	return g.RoundTripper.RoundTrip(r)
}

// WrappedRoundTripper lets client-go reach the transport below.
func (g writeGuard) WrappedRoundTripper() http.RoundTripper { return g.RoundTripper }
