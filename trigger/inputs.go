package trigger

import (
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/kinds"
)

const (
	// ByOwner is the index of a metadata cache that finds objects by Object.Owner.
	ByOwner = "owner"
	// After this long, the readers of a kind that cannot be listed go on without its cache.
	syncPatience = 3 * time.Second
)

// watchInputs adds a metadata cache for each kind in Kind.Reads.
func (t *Trigger) watchInputs() {
	var declared []kind.Resource
	for _, k := range t.kinds {
		declared = append(declared, k.Reads...)
	}
	for resource, namespace := range t.scopesOf(declared) {
		t.Informers.Ensure(t.metadataWatch(resource.GroupKind(), resource.GroupVersionResource, namespace))
	}
}

// scopesOf yields each resource with each namespace in which to watch it, or only with "" if any entry asks for all.
func (t *Trigger) scopesOf(resources []kind.Resource) iter.Seq2[kind.Resource, string] {
	return func(yield func(kind.Resource, string) bool) {
		for _, r := range resources {
			namespaces := []string{""}
			everywhere := func(other kind.Resource) bool { return other.Kind == r.Kind && other.Namespaces == nil }
			if !slices.ContainsFunc(resources, everywhere) {
				namespaces = r.Namespaces(t.Settings)
			}
			for _, namespace := range namespaces {
				if !yield(r, namespace) {
					return
				}
			}
		}
	}
}

func metadataID(of, namespace string) string { return "metadata of " + of + " in " + namespace }

func (t *Trigger) metadataWatch(of schema.GroupKind, resource schema.GroupVersionResource, namespace string) Watch {
	name := of.String()
	return Watch{
		ID: metadataID(name, namespace), Resource: resource, Namespace: namespace,
		Reduce:   func(obj metav1.Object) metav1.Object { return t.reduceMetadata(of, obj) },
		Indexers: cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, ByOwner: ownerIndex},
		Changed: func(before, after metav1.Object, listed bool) {
			if listed {
				return
			}
			if resource.GroupResource() == kind.CRDs.GroupResource() {
				t.crdChanged(before, after)
			}
			obj := Latest(before, after)
			ref := object.Ref{Kind: name, Namespace: obj.GetNamespace(), Name: obj.GetName()}
			t.noteInput(ref, before, after)
			t.changed(ref, before, after, false)
		},
	}
}

func ownerIndex(cached any) ([]string, error) {
	if owner := cached.(*Object).Owner; owner != "" {
		return []string{owner}, nil
	}
	return nil, nil
}

// reduceMetadata keeps annotations only for a namespace, because an annotation may repeat a Secret's values.
func (t *Trigger) reduceMetadata(of schema.GroupKind, obj metav1.Object) *Object {
	kept := &Object{lastWrite: managersOf(obj).lastWrite(), ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(),
		ResourceVersion: obj.GetResourceVersion(), Generation: obj.GetGeneration(),
	}}
	if of == (schema.GroupKind{Kind: kind.Namespaces.Kind}) {
		kept.UID, kept.DeletionTimestamp = obj.GetUID(), obj.GetDeletionTimestamp()
		kept.Annotations = object.UserAnnotations(obj)
	}
	for _, e := range t.extensions {
		if e.Reduce != nil {
			e.Reduce(of, obj, kept)
		}
	}
	return kept
}

// crdChanged is called for a change of the CRD's status too, because the status says when the kind is served.
func (t *Trigger) crdChanged(before, after metav1.Object) {
	name := Latest(before, after).GetName()
	if before == nil || after == nil || before.GetGeneration() != after.GetGeneration() {
		t.Informers.forgetCRD(name)
	}
	_, group, _ := strings.Cut(name, ".")
	t.enqueueDependants(kind.APIGroup(group))
}

// Metadata returns the running metadata cache of a kind in all namespaces, or nil.
func (t *Trigger) Metadata(of schema.GroupKind) *Informer {
	return t.Informers.Get(metadataID(of.String(), ""))
}

// WatchMetadata is Watch for the metadata of a kind in all namespaces. It returns nil if the kind is not served, or
// if a scope is given and the kind has another.
func (r *Request) WatchMetadata(of schema.GroupKind, scope meta.RESTScopeName) (*Informer, error) {
	if running := r.trigger.Metadata(of); running != nil {
		return r.use(running), nil
	}
	r.View.DependOn(kind.APIGroup(of.Group))
	mapping, err := r.trigger.Informers.Mapping(of)
	if mapping == nil || scope != "" && mapping.Scope.Name() != scope {
		return nil, err
	}
	return r.Watch(r.trigger.metadataWatch(of, mapping.Resource, "")), nil
}

// WatchMetadataIn is WatchMetadata that prefers a running cache of one namespace, which takes fewer rights.
func (r *Request) WatchMetadataIn(of schema.GroupKind, namespace string) (*Informer, error) {
	if narrow := r.trigger.Informers.Get(metadataID(of.String(), namespace)); narrow != nil && namespace != "" {
		return narrow, nil
	}
	return r.WatchMetadata(of, "")
}

// AwaitSync postpones the decision for a moment while a cache fills, or an input could look deleted.
func (r *Request) AwaitSync(informer *Informer) {
	if informer != nil && !informer.HasSynced() {
		r.postpone(informer.started.Add(syncPatience))
	}
}

func (r *Request) postpone(until time.Time) {
	if until.After(r.notBefore) {
		r.notBefore = until
	}
}

// store is the kind.Store on the trigger's caches.
type store struct {
	*Trigger
	// request, if set, is the reconciliation for which a read may start an informer.
	request *Request
}

// View returns a view of the caches that are running, for use outside a Request.
func (t *Trigger) View() *kind.View { return kind.Untracked(store{Trigger: t}, t.Settings) }

func (s store) Get(ref object.Ref) metav1.Object {
	if kinds.Named(ref.Kind).Name != "" {
		return s.objects[ref.Kind].Find(ref)
	}
	return s.metadataCache(ref.Kind, ref.Namespace).Find(ref)
}

// List leaves out Pawl's copies, which are never the input of a selector.
func (s store) List(of, namespace string) []metav1.Object {
	if kinds.Named(of).Name != "" {
		return slices.DeleteFunc(s.objects[of].All(), func(obj metav1.Object) bool {
			return namespace != "" && obj.GetNamespace() != namespace
		})
	}
	if namespace == "" {
		return s.metadataCache(of, "").All()
	}
	listed := s.metadataCache(of, namespace).ByIndex(cache.NamespaceIndex, namespace)
	return slices.DeleteFunc(listed, func(obj metav1.Object) bool { return obj.(*Object).Owner != "" })
}

// metadataCache returns the cache for a kind in a namespace. It starts a cache for all namespaces, unless the reader
// lists the kind in Kind.Reads: Pawl may have no right to watch such a kind anywhere else.
func (s store) metadataCache(of, namespace string) *Informer {
	if narrow := s.Informers.Get(metadataID(of, namespace)); narrow != nil && namespace != "" {
		return narrow
	}
	isDeclared := func(r kind.Resource) bool { return r.GroupKind().String() == of }
	if s.request == nil || slices.ContainsFunc(kinds.Named(s.request.Ref.Kind).Reads, isDeclared) {
		return s.Informers.Get(metadataID(of, ""))
	}
	var scope meta.RESTScopeName
	if namespace != "" {
		scope = meta.RESTScopeNameNamespace
	}
	informer, _ := s.request.WatchMetadata(schema.ParseGroupKind(of), scope) // The run reports the same error.
	s.request.AwaitSync(informer)
	return informer
}

func (s store) Lookup(index *kind.Index, key string) (found []metav1.Object) {
	for _, k := range s.kinds {
		if slices.Contains(k.Indexes, index) {
			informer := s.objects[k.Name]
			found = append(found, informer.ByIndex(index.Name, key)...)
			if s.request != nil && s.request.listed == nil {
				s.request.listed = informer
			}
		}
	}
	return found
}

func (s store) Records(set *kind.RecordSet) (records []kind.Record) {
	for _, obj := range s.Informers.Get(set.ManagedAs).All() {
		records = append(records, obj.(*Object).Data.(kind.Record))
	}
	return records
}

func (s store) Scope(of schema.GroupVersionKind) meta.RESTScopeName {
	mapping, _ := s.Informers.Mapping(of.GroupKind(), of.Version) // The run meets the same error, and reports it.
	if mapping == nil {
		return ""
	}
	return mapping.Scope.Name()
}

type memo struct {
	version string
	value   any
}

func (s store) Memo(owner object.Ref, version string, compute func() any) any {
	if known, ok := s.memos.Load(owner); ok && known.(memo).version == version {
		return known.(memo).value
	}
	value := compute()
	s.memos.Store(owner, memo{version, value})
	return value
}
