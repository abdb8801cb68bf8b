package trigger

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
)

const (
	// byCopyOwner finds the copies of an owner, by its ID.
	byCopyOwner = "copyOwner"
	// After this long, the owners of a kind that cannot be listed go on without its cache.
	syncPatience = 3 * time.Second
)

var (
	secretKind    = schema.GroupKind{Kind: "Secret"}
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
)

// kindCaches watch the metadata of all objects of each kind that is copied or read. One cache serves for the copies,
// their sources, and what is in a copy's way.
type kindCaches struct {
	watches *watches
	// newMapper returns one that remembers nothing.
	newMapper func() (meta.RESTMapper, error)
	changed   func(kind schema.GroupKind, before, after *entry, listed bool)
	synced    func(schema.GroupKind)

	// always are the kinds whose caches run from the start, since any object may have them as its inputs.
	always map[schema.GroupKind]schema.GroupVersionResource

	// ctx is that of the trigger's run.
	ctx     context.Context
	mu      sync.Mutex
	mapper  meta.RESTMapper
	running map[schema.GroupKind]*kindCache
}

type kindCache struct {
	cache.SharedIndexInformer
	resource schema.GroupVersionResource
	started  time.Time
	stop     context.CancelFunc
}

// entry is all that is kept of an object: no content, and no annotation, since one may repeat a Secret's values.
type entry struct {
	metav1.ObjectMeta
	// copiedFor is the ID of a copy's owner.
	copiedFor string
	seen      replica.Seen
}

func keepEntry(kind schema.GroupKind) cache.TransformFunc {
	return func(obj any) (any, error) {
		raw, ok := obj.(*metav1.PartialObjectMetadata)
		if !ok {
			return obj, nil
		}
		e := &entry{ObjectMeta: metav1.ObjectMeta{Namespace: raw.Namespace, Name: raw.Name, ResourceVersion: raw.ResourceVersion}}
		if owner := replica.CopiedFor(raw); owner != "" && !object.Deleting(raw) {
			e.copiedFor, e.seen = owner, replica.See(kind, raw, owner)
		} else {
			e.Labels = raw.Labels
		}
		return e, nil
	}
}

// get returns the cache of a kind if it runs, or else nil.
func (k *kindCaches) get(kind schema.GroupKind) *kindCache {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.running[kind]
}

// resolve returns nil for a kind that is not served, or not in namespaces.
func (k *kindCaches) resolve(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := k.mappingOf(kind, versions...)
	if mapping == nil || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, err
	}
	return mapping, nil
}

// mappingOf returns nil for a kind that is not served.
func (k *kindCaches) mappingOf(kind schema.GroupKind, versions ...string) (_ *meta.RESTMapping, err error) {
	k.mu.Lock()
	if k.mapper == nil {
		k.mapper, err = k.newMapper()
	}
	mapper := k.mapper
	k.mu.Unlock()
	if err != nil {
		return nil, err
	}
	mapping, err := kube.MappingOf(mapper, kind, versions...)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return mapping, err
}

// ensure starts the cache of a kind, and returns it. It returns nil if the kind is not served.
func (k *kindCaches) ensure(kind schema.GroupKind) (*kindCache, error) {
	if running := k.get(kind); running != nil {
		return running, nil
	}
	mapping, err := k.resolve(kind)
	if mapping == nil {
		return nil, err
	}
	return k.start(kind, mapping.Resource)
}

func (k *kindCaches) start(kind schema.GroupKind, resource schema.GroupVersionResource) (*kindCache, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if running := k.running[kind]; running != nil {
		return running, nil
	}
	informer, err := k.informerOf(kind, watched{resource: resource, optional: k.always[kind].Empty()})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(k.ctx)
	k.running[kind] = &kindCache{SharedIndexInformer: informer, resource: resource, started: time.Now(), stop: stop}
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			k.synced(kind)
		}
	}()
	return k.running[kind], nil
}

func (k *kindCaches) informerOf(kind schema.GroupKind, what watched) (cache.SharedIndexInformer, error) {
	what.indexers = cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		byCopyOwner:          func(obj any) ([]string, error) { return nonEmpty(obj.(*entry).copiedFor), nil },
	}
	informer := k.watches.metadataOnly(what)
	return informer, handle(informer, keepEntry(kind), func(before, after metav1.Object, listed bool) {
		was, _ := before.(*entry)
		is, _ := after.(*entry)
		k.changed(kind, was, is, listed)
	})
}

func nonEmpty(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// stopUnless stops the caches that keep does not ask for.
func (k *kindCaches) stopUnless(keep func(schema.GroupKind, *kindCache) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.running, func(kind schema.GroupKind, c *kindCache) bool {
		if !k.always[kind].Empty() || keep(kind, c) {
			return false
		}
		c.stop()
		return true
	})
}

// forget is for a CRD that has changed or gone, after which its kind may be served otherwise, or not at all.
func (k *kindCaches) forget(crd string) {
	k.stopUnless(func(_ schema.GroupKind, c *kindCache) bool { return c.resource.GroupResource().String() != crd })
	k.mu.Lock()
	defer k.mu.Unlock()
	k.mapper = nil
}

func (c *kindCache) entries(index, value string) []*entry {
	cached, _ := c.GetIndexer().ByIndex(index, value) // The index exists.
	entries := make([]*entry, len(cached))
	for i, obj := range cached {
		entries[i] = obj.(*entry)
	}
	return entries
}
