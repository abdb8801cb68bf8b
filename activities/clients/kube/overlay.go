package kube

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Overlay is the cluster as a dry run would leave it: the objects that differ from the API server's.
// Every dry run has one in its context. A Client and its Actors then read through the overlay, and a Client writes
// only to the overlay. So each step sees what the steps before it would have done.
type Overlay struct {
	// Unvalidated keeps writes from being tried on the API server first. Set it before the first use.
	Unvalidated bool

	mu      sync.Mutex
	entries map[objectKey]overlayEntry
	// granted holds the namespaces in which role bindings would change.
	granted map[string]bool
	edits   int
}

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(obj *unstructured.Unstructured) objectKey {
	return objectKey{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

type overlayEntry struct {
	// obj is nil if the object would be deleted.
	obj *unstructured.Unstructured
	// isNew is set if the API server does not have this very object.
	isNew bool
}

type overlayKey struct{}

// NewOverlay returns an overlay with no changes.
func NewOverlay() *Overlay {
	return &Overlay{entries: map[objectKey]overlayEntry{}, granted: map[string]bool{}}
}

// WithOverlay returns the context for a dry run. With a nil overlay, reads see the cluster as it is.
func WithOverlay(ctx context.Context, o *Overlay) context.Context {
	return context.WithValue(ctx, overlayKey{}, o)
}

// OverlayIn returns nil outside a dry run.
func OverlayIn(ctx context.Context) *Overlay {
	o, _ := ctx.Value(overlayKey{}).(*Overlay)
	return o
}

func isDryRun(ctx context.Context) bool { return OverlayIn(ctx) != nil }

// Put stores a copy of obj. With isNew, the API server does not have it.
func (o *Overlay) Put(obj *unstructured.Unstructured, isNew bool) {
	o.set(keyOf(obj), overlayEntry{obj: obj.DeepCopy(), isNew: isNew})
	if obj.GetKind() == "RoleBinding" && obj.GroupVersionKind().Group == rbacv1.GroupName {
		o.Grant(obj.GetNamespace())
	}
}

// Drop records that obj is gone.
func (o *Overlay) Drop(obj *unstructured.Unstructured) { o.set(keyOf(obj), overlayEntry{}) }

// Delete is Drop, but one of Pawl's own objects stays for its teardown.
func (o *Overlay) Delete(obj *unstructured.Unstructured) {
	isPawls := obj.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
	if !isPawls || !slices.Contains(obj.GetFinalizers(), v1alpha1.Finalizer) {
		o.Drop(obj)
	} else if !object.Deleting(obj) {
		deleted := obj.DeepCopy()
		deleted.SetDeletionTimestamp(new(metav1.Now()))
		deleted.SetGeneration(obj.GetGeneration() + 1)
		o.Put(deleted, false)
	}
}

func (o *Overlay) set(key objectKey, entry overlayEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier, known := o.entries[key]; !known || !reflect.DeepEqual(earlier, entry) {
		o.edits++
	}
	o.entries[key] = entry
}

// Report sets the status fields that the steps have returned for an object. It does not count as an edit.
func (o *Overlay) Report(obj *unstructured.Unstructured, fields step.Status) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if entry := o.entries[keyOf(obj)]; entry.obj != nil {
		stored, _ := entry.obj.Object["status"].(map[string]any)
		entry.obj.Object["status"], err = mergeStatus(stored, nil, nil, fields)
	}
	return err
}

// Edits counts the writes that have made a difference.
func (o *Overlay) Edits() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.edits
}

// Objects returns the objects of an API group that would be created or changed.
func (o *Overlay) Objects(group string) []*unstructured.Unstructured {
	return o.pick(func(key objectKey, _ *unstructured.Unstructured) bool { return key.kind.Group == group })
}

// Changes returns all that differs from the API server, by the names that a kind.View uses. A deleted object is nil.
func (o *Overlay) Changes() map[object.Ref]*unstructured.Unstructured {
	o.mu.Lock()
	defer o.mu.Unlock()
	changes := map[object.Ref]*unstructured.Unstructured{}
	for key, entry := range o.entries {
		ref := object.Ref{Kind: key.kind.String(), Namespace: key.namespace, Name: key.name}
		if key.kind.Group == v1alpha1.GroupVersion.Group {
			ref.Kind = key.kind.Kind
		}
		changes[ref] = entry.obj.DeepCopy()
	}
	return changes
}

// Touches reports whether the plan creates, changes or deletes the object. The overlay may be nil.
func (o *Overlay) Touches(group string, ref object.Ref) bool {
	_, known := o.find(objectKey{schema.GroupKind{Group: group, Kind: ref.Kind}, ref.Namespace, ref.Name})
	return known
}

// Grant notes that the role bindings of a namespace would change. The overlay may be nil.
func (o *Overlay) Grant(namespace string) {
	if o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.granted[namespace] = true
	}
}

// Grants reports whether the role bindings of a namespace would change. The overlay may be nil.
func (o *Overlay) Grants(namespace string) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.granted[namespace]
}

// CreatesNamespace reports whether a namespace exists only in the overlay. The overlay may be nil.
func (o *Overlay) CreatesNamespace(name string) bool {
	entry, _ := o.find(objectKey{kind: Namespaces.Kind.GroupKind(), name: name})
	return entry.isNew
}

func (o *Overlay) find(key objectKey) (overlayEntry, bool) {
	if o == nil {
		return overlayEntry{}, false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	entry, known := o.entries[key]
	entry.obj = entry.obj.DeepCopy()
	return entry, known
}

func (o *Overlay) list(kind schema.GroupKind, namespace string, selector labels.Selector) []*unstructured.Unstructured {
	return o.pick(func(key objectKey, obj *unstructured.Unstructured) bool {
		inScope := key.kind == kind && (namespace == "" || namespace == key.namespace)
		return inScope && (selector == nil || selector.Matches(labels.Set(obj.GetLabels())))
	})
}

func (o *Overlay) pick(wanted func(objectKey, *unstructured.Unstructured) bool) (picked []*unstructured.Unstructured) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, entry := range o.entries {
		if entry.obj != nil && wanted(key, entry.obj) {
			picked = append(picked, entry.obj.DeepCopy())
		}
	}
	slices.SortFunc(picked, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), byName(a, b))
	})
	return picked
}

func byName(a, b metav1.Object) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
