package preview

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/kinds"
)

// cluster is the cluster without the plan. It lists each kind once.
type cluster struct {
	*Activities
	ctx    context.Context
	sketch *kube.Sketch
	lists  map[object.Ref][]metav1.Object
	memos  map[memoKey]any
	// err is the first failed read. A kind.Store has no way to return it.
	err error
}

type memoKey struct {
	owner   object.Ref
	version string
}

func newCluster(ctx context.Context, a *Activities, sketch *kube.Sketch) *cluster {
	return &cluster{
		Activities: a, ctx: kube.WithSketch(ctx, nil), sketch: sketch,
		lists: map[object.Ref][]metav1.Object{}, memos: map[memoKey]any{},
	}
}

func (c *cluster) list(of, namespace string) []metav1.Object {
	key := object.Ref{Kind: of, Namespace: namespace}
	if _, known := c.lists[key]; !known {
		listed, err := c.read(of, namespace)
		c.lists[key], c.err = listed, cmp.Or(c.err, err)
	}
	return c.lists[key]
}

func (c *cluster) read(of, namespace string) (objects []metav1.Object, _ error) {
	if isOwn(of) {
		if !c.Settings.Serves(of) {
			return nil, nil
		}
		listed, err := c.Kube.List(c.ctx, v1alpha1.GroupVersion.WithKind(of), namespace, nil)
		for _, raw := range listed {
			if obj, err := kind.Decode(&raw); err == nil { // The trigger leaves the others alone too.
				objects = append(objects, obj)
			}
		}
		return objects, err
	}
	resource, served, err := c.Kube.Resolve(schema.ParseGroupKind(of).WithVersion(""))
	if !served {
		return nil, err
	}
	pawl, err := c.Kube.As("")
	if err != nil {
		return nil, err
	}
	_, err = pawl.Visit(c.ctx, kube.Query{Resource: resource, Namespace: namespace}, func(obj metav1.Object) {
		obj.SetAnnotations(object.UserAnnotations(obj))
		objects = append(objects, obj)
	})
	return objects, err
}

func isOwn(name string) bool { return kinds.Named(name).Name != "" }

// store is the kind.Store of a plan: the cluster with the plan's changes, or without them.
// Only the difference between those two matters, so it reads nothing that is the same in both if it can help it.
type store struct {
	*cluster
	changes map[object.Ref]*unstructured.Unstructured
	applied bool

	byName  map[object.Ref]map[object.Ref]metav1.Object
	indexes map[*kind.Index]map[string][]metav1.Object
	records map[*kind.RecordSet][]kind.Record
}

func (c *cluster) store(changes map[object.Ref]*unstructured.Unstructured, applied bool) *store {
	return &store{
		cluster: c, changes: changes, applied: applied, byName: map[object.Ref]map[object.Ref]metav1.Object{},
		indexes: map[*kind.Index]map[string][]metav1.Object{}, records: map[*kind.RecordSet][]kind.Record{},
	}
}

// hasContent reports whether readers see more of a kind's objects than whether they have changed.
func hasContent(of string) bool { return isOwn(of) || of == kind.Namespaces.Kind }

func (s *store) Get(ref object.Ref) metav1.Object {
	if hasContent(ref.Kind) {
		return s.objects(ref.Parent().Kind, "")[ref.Parent()]
	}
	if planned, changed := s.changes[ref]; changed && s.applied {
		return asStored(planned)
	}
	return &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, ResourceVersion: "live"}
}

func (s *store) List(of, namespace string) []metav1.Object {
	of = object.Ref{Kind: of}.Parent().Kind
	isChanged := func(ref object.Ref) bool { return ref.Kind == of && (namespace == "" || ref.Namespace == namespace) }
	if !hasContent(of) && !slices.ContainsFunc(slices.Collect(maps.Keys(s.changes)), isChanged) {
		return nil
	}
	return slices.Collect(maps.Values(s.objects(of, namespace)))
}

func (s *store) objects(of, namespace string) map[object.Ref]metav1.Object {
	key := object.Ref{Kind: of, Namespace: namespace}
	if known := s.byName[key]; known != nil {
		return known
	}
	objects := map[object.Ref]metav1.Object{}
	for _, obj := range s.list(of, namespace) {
		objects[object.Ref{Kind: of, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj
	}
	for ref, planned := range s.changes {
		if s.applied && ref.Kind == of && (namespace == "" || ref.Namespace == namespace) {
			objects[ref] = asStored(planned)
		}
	}
	maps.DeleteFunc(objects, func(_ object.Ref, obj metav1.Object) bool { return obj == nil })
	s.byName[key] = objects
	return objects
}

// asStored returns a planned object as a kind.Store has it. A dry run moves no resource version, so this does.
func asStored(planned *unstructured.Unstructured) metav1.Object {
	if planned == nil {
		return nil
	}
	if typed, err := kind.Decode(planned); err == nil {
		return typed
	}
	return &metav1.ObjectMeta{
		Namespace: planned.GetNamespace(), Name: planned.GetName(), ResourceVersion: text.HashJSON(planned.Object),
		Labels: planned.GetLabels(), Annotations: object.UserAnnotations(planned),
	}
}

func (s *store) Lookup(index *kind.Index, key string) []metav1.Object {
	if s.indexes[index] == nil {
		s.indexes[index] = map[string][]metav1.Object{}
		for _, k := range kinds.Served(s.Settings) {
			if !slices.Contains(k.Indexes, index) {
				continue
			}
			for _, obj := range s.objects(k.Name, "") {
				at := index.Key(obj.(v1alpha1.Object))
				s.indexes[index][at] = append(s.indexes[index][at], obj)
			}
		}
	}
	return s.indexes[index][key]
}

func (s *store) Records(set *kind.RecordSet) []kind.Record {
	if known, ok := s.records[set]; ok {
		return known
	}
	ctx := s.ctx
	if s.applied {
		ctx = kube.WithSketch(ctx, s.sketch)
	}
	marked := map[string]string{v1alpha1.LabelManaged: set.ManagedAs}
	listed, err := s.Kube.List(ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"), s.Settings.SystemNamespace, marked)
	s.records[set], s.err = nil, cmp.Or(s.err, err)
	for _, raw := range listed {
		s.records[set] = append(s.records[set], set.Read(&raw))
	}
	return s.records[set]
}

// Scope takes every kind to be served, since a plan follows no change of a CRD.
func (*store) Scope(schema.GroupVersionKind) meta.RESTScopeName { return meta.RESTScopeNameNamespace }

func (s *store) Memo(owner object.Ref, version string, compute func() any) any {
	key := memoKey{owner, version}
	if s.memos[key] == nil {
		s.memos[key] = compute()
	}
	return s.memos[key]
}
