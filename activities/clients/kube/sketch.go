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

// Sketch is the cluster as a plan would leave it: the objects that differ from the API server's.
// Under a context that has one, a Client and its Actors read through it, and a Client writes only to it.
// So each step of a dry run sees what those before it would have done.
type Sketch struct {
	mu      sync.Mutex
	entries map[place]sketched
	// granted holds the namespaces in which role bindings would change.
	granted map[string]bool
	edits   int
}

type place struct {
	kind            schema.GroupKind
	namespace, name string
}

func placeOf(obj *unstructured.Unstructured) place {
	return place{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

type sketched struct {
	// obj is nil for one that would be deleted.
	obj *unstructured.Unstructured
	// isNew is set if the API server does not have this very object.
	isNew bool
}

type sketchKey struct{}

// NewSketch returns one that differs in nothing.
func NewSketch() *Sketch { return &Sketch{entries: map[place]sketched{}, granted: map[string]bool{}} }

// WithSketch returns the context for the steps of a plan.
func WithSketch(ctx context.Context, s *Sketch) context.Context {
	return context.WithValue(ctx, sketchKey{}, s)
}

// SketchIn returns nil outside a plan.
func SketchIn(ctx context.Context) *Sketch {
	s, _ := ctx.Value(sketchKey{}).(*Sketch)
	return s
}

// Writes reports whether a step should make its calls to a Client. In a plan it should, as they only reach the Sketch.
func Writes(ctx context.Context, in step.Input) bool { return !in.DryRun || SketchIn(ctx) != nil }

// Put stores a copy of obj. With isNew, the API server does not have it.
func (s *Sketch) Put(obj *unstructured.Unstructured, isNew bool) {
	s.set(placeOf(obj), sketched{obj: obj.DeepCopy(), isNew: isNew})
	if obj.GetKind() == "RoleBinding" && obj.GroupVersionKind().Group == rbacv1.GroupName {
		s.Grant(obj.GetNamespace())
	}
}

// Drop makes obj gone.
func (s *Sketch) Drop(obj *unstructured.Unstructured) { s.set(placeOf(obj), sketched{}) }

// Delete is Drop, but one of Pawl's own objects stays for its teardown.
func (s *Sketch) Delete(obj *unstructured.Unstructured) {
	if !slices.Contains(obj.GetFinalizers(), v1alpha1.Finalizer) || obj.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
		s.Drop(obj)
	} else if !object.Deleting(obj) {
		going := obj.DeepCopy()
		going.SetDeletionTimestamp(new(metav1.Now()))
		going.SetGeneration(obj.GetGeneration() + 1)
		s.Put(going, false)
	}
}

func (s *Sketch) set(at place, entry sketched) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, known := s.entries[at]; !known || !reflect.DeepEqual(earlier, entry) {
		s.edits++
	}
	s.entries[at] = entry
}

// Report sets the fields of the status that the steps have returned for an object in the sketch. That is no edit.
func (s *Sketch) Report(obj *unstructured.Unstructured, fields map[string]any) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[placeOf(obj)]; entry.obj != nil {
		stored, _ := entry.obj.Object["status"].(map[string]any)
		entry.obj.Object["status"], err = mergeStatus(stored, nil, nil, fields)
	}
	return err
}

// Edits grows with each write that makes a difference.
func (s *Sketch) Edits() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.edits
}

// Objects returns those of an API group that would be created or changed.
func (s *Sketch) Objects(group string) []*unstructured.Unstructured {
	return s.pick(func(at place, _ *unstructured.Unstructured) bool { return at.kind.Group == group })
}

// Changes returns all that differs from the API server, by the names that a kind.View uses. A deleted object is nil.
func (s *Sketch) Changes() map[object.Ref]*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := map[object.Ref]*unstructured.Unstructured{}
	for at, entry := range s.entries {
		ref := object.Ref{Kind: at.kind.String(), Namespace: at.namespace, Name: at.name}
		if at.kind.Group == v1alpha1.GroupVersion.Group {
			ref.Kind = at.kind.Kind
		}
		changes[ref] = entry.obj.DeepCopy()
	}
	return changes
}

// Touches reports whether the plan creates, changes or deletes the object. It takes a nil Sketch.
func (s *Sketch) Touches(group string, ref object.Ref) bool {
	_, known := s.find(place{schema.GroupKind{Group: group, Kind: ref.Kind}, ref.Namespace, ref.Name})
	return known
}

// Grant notes that the role bindings of a namespace would change. It takes a nil Sketch.
func (s *Sketch) Grant(namespace string) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.granted[namespace] = true
	}
}

// Grants reports whether the API server cannot tell yet who may do what in a namespace. It takes a nil Sketch.
func (s *Sketch) Grants(namespace string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.granted[namespace]
}

// CreatesNamespace reports whether the API server knows nothing of a namespace yet. It takes a nil Sketch.
func (s *Sketch) CreatesNamespace(name string) bool {
	entry, _ := s.find(place{kind: Namespaces.Kind.GroupKind(), name: name})
	return entry.isNew
}

func (s *Sketch) find(at place) (sketched, bool) {
	if s == nil {
		return sketched{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, known := s.entries[at]
	entry.obj = entry.obj.DeepCopy()
	return entry, known
}

func (s *Sketch) list(kind schema.GroupKind, namespace string, selector labels.Selector) []*unstructured.Unstructured {
	return s.pick(func(at place, obj *unstructured.Unstructured) bool {
		return at.kind == kind && (namespace == "" || namespace == at.namespace) && (selector == nil || selector.Matches(labels.Set(obj.GetLabels())))
	})
}

func (s *Sketch) pick(wanted func(place, *unstructured.Unstructured) bool) (picked []*unstructured.Unstructured) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, entry := range s.entries {
		if entry.obj != nil && wanted(at, entry.obj) {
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
