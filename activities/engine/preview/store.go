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

// liveCluster is the cluster without the plan. It lists each kind and each set of records once, so that nobody else's
// change can pass for the plan's.
type liveCluster struct {
	*Activities
	// before has the live version of each object of the plan. That is nil for a new object.
	before objectsByRef
	lists  map[string][]metav1.Object
	stored map[*kind.RecordSet]objectsByRef
	memos  map[memoKey]any
	// err is the first failed read. A kind.Store has no way to return it.
	err error
}

type objectsByRef = map[object.Ref]*unstructured.Unstructured

type memoKey struct {
	owner   object.Ref
	version string
}

func newLiveCluster(a *Activities) *liveCluster {
	return &liveCluster{
		Activities: a, before: objectsByRef{}, lists: map[string][]metav1.Object{}, memos: map[memoKey]any{},
		stored: map[*kind.RecordSet]objectsByRef{},
	}
}

// list takes a kind that hasContent.
func (c *liveCluster) list(ctx context.Context, of string) []metav1.Object {
	if _, known := c.lists[of]; !known {
		listed, err := c.read(kube.WithOverlay(ctx, nil), of)
		c.lists[of], c.err = listed, cmp.Or(c.err, err)
	}
	return c.lists[of]
}

func (c *liveCluster) read(ctx context.Context, of string) (objects []metav1.Object, _ error) {
	if !isOwn(of) {
		pawl, err := c.Kube.As("")
		if err != nil {
			return nil, err
		}
		_, err = pawl.Visit(ctx, kube.Query{Resource: kube.Namespaces}, func(obj metav1.Object) {
			obj.SetAnnotations(object.UserAnnotations(obj))
			objects = append(objects, obj)
		})
		return objects, err
	}
	if !c.Settings.Serves(of) {
		return nil, nil
	}
	listed, err := c.Kube.List(ctx, v1alpha1.GroupVersion.WithKind(of), "", nil)
	for _, raw := range listed {
		if obj := asStored(&raw); obj != nil {
			objects = append(objects, obj)
		}
	}
	return objects, err
}

func (c *liveCluster) listRecords(ctx context.Context, set *kind.RecordSet) objectsByRef {
	if c.stored[set] == nil {
		marked := map[string]string{v1alpha1.LabelManaged: set.ManagedAs}
		configMaps := corev1.SchemeGroupVersion.WithKind(kind.ConfigMaps.Kind)
		listed, err := c.Kube.List(kube.WithOverlay(ctx, nil), configMaps, c.Settings.SystemNamespace, marked)
		c.stored[set], c.err = objectsByRef{}, cmp.Or(c.err, err)
		for _, raw := range listed {
			c.stored[set][object.Ref{Kind: configMaps.Kind, Namespace: raw.GetNamespace(), Name: raw.GetName()}] = &raw
		}
	}
	return c.stored[set]
}

func isOwn(name string) bool { return kinds.Named(name).Name != "" }

// hasContent reports whether readers see more of a kind's objects than whether they have changed.
func hasContent(of string) bool { return isOwn(of) || of == kind.Namespaces.Kind }

// store is the kind.Store of a plan: the cluster with the plan's changes, or without them. Only the difference between
// the two matters. So of a kind without content it has only the changed objects, and needs no right to list that kind.
type store struct {
	*liveCluster
	ctx     context.Context
	changes objectsByRef
	sorted  []object.Ref
	applied bool

	byKind  map[string]map[object.Ref]metav1.Object
	indexes map[*kind.Index]map[string][]metav1.Object
	records map[*kind.RecordSet][]kind.Record
}

func (c *liveCluster) store(ctx context.Context, changes objectsByRef, applied bool) *store {
	return &store{
		liveCluster: c, ctx: ctx, changes: changes, sorted: slices.SortedFunc(maps.Keys(changes), compareRefs),
		applied: applied, byKind: map[string]map[object.Ref]metav1.Object{},
		indexes: map[*kind.Index]map[string][]metav1.Object{}, records: map[*kind.RecordSet][]kind.Record{},
	}
}

func (s *store) Get(ref object.Ref) metav1.Object {
	if _, changed := s.changes[ref]; hasContent(ref.Kind) || changed && s.applied {
		return s.objects(ref.Parent().Kind)[ref.Parent()]
	}
	return &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, ResourceVersion: "live"}
}

func (s *store) List(of, namespace string) (listed []metav1.Object) {
	for ref, obj := range s.objects(object.Ref{Kind: of}.Parent().Kind) {
		if namespace == "" || ref.Namespace == namespace {
			listed = append(listed, obj)
		}
	}
	return listed
}

func (s *store) objects(of string) map[object.Ref]metav1.Object {
	if known := s.byKind[of]; known != nil {
		return known
	}
	objects := map[object.Ref]metav1.Object{}
	if hasContent(of) {
		for _, obj := range s.list(s.ctx, of) {
			objects[object.Ref{Kind: of, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj
		}
	}
	for ref, planned := range s.changes {
		switch before, wasRead := s.before[ref]; {
		case ref.Kind != of:
		case s.applied:
			objects[ref] = asStored(planned)
		case wasRead: // It may be newer than the list.
			objects[ref] = asStored(before)
		}
	}
	maps.DeleteFunc(objects, func(_ object.Ref, obj metav1.Object) bool { return obj == nil })
	s.byKind[of] = objects
	return objects
}

// asStored returns an object as a kind.Store has it. A dry run moves no resource version, so a hash stands in for that.
// Like the trigger, it leaves out an object of Pawl's that cannot be decoded.
func asStored(raw *unstructured.Unstructured) metav1.Object {
	if raw == nil {
		return nil
	}
	if !isPawls(raw) {
		return &metav1.ObjectMeta{
			Namespace: raw.GetNamespace(), Name: raw.GetName(), ResourceVersion: text.HashJSON(raw.Object),
			Labels: raw.GetLabels(), Annotations: object.UserAnnotations(raw),
		}
	}
	if typed, err := kind.Decode(raw); err == nil {
		return typed
	}
	return nil
}

// storedRef returns the name under which a kind.Store has an object.
func storedRef(obj *unstructured.Unstructured) object.Ref {
	ref := object.RefOf(obj)
	if !isPawls(obj) {
		ref.Kind = obj.GroupVersionKind().GroupKind().String()
	}
	return ref
}

func (s *store) Lookup(index *kind.Index, key string) []metav1.Object {
	if s.indexes[index] == nil {
		s.indexes[index] = map[string][]metav1.Object{}
		for _, k := range kinds.Served(s.Settings) {
			if !slices.Contains(k.Indexes, index) {
				continue
			}
			for _, obj := range s.objects(k.Name) {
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
	all := maps.Clone(s.listRecords(s.ctx, set))
	for ref, planned := range s.changes {
		if s.applied && ref.Kind == kind.ConfigMaps.Kind && ref.Namespace == s.Settings.SystemNamespace {
			all[ref] = planned
		}
	}
	s.records[set] = nil
	for _, ref := range slices.SortedFunc(maps.Keys(all), compareRefs) {
		if raw := all[ref]; raw != nil && raw.GetLabels()[v1alpha1.LabelManaged] == set.ManagedAs {
			s.records[set] = append(s.records[set], set.Read(raw))
		}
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
