package trigger

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/kinds"
)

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
