package trigger

import (
	"cmp"
	"context"
	"log/slog"
	"path"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Watch describes an informer.
type Watch struct {
	// ID names it in the pool.
	ID                  string
	Resource            schema.GroupVersionResource
	Namespace, Selector string
	// Name, if set, narrows it to one object.
	Name string
	// Whole asks for *unstructured.Unstructured in place of only the metadata.
	Whole bool
	// Optional is set for a kind that a user has named. Trouble with it shows on that user's object, and does not make
	// the trigger unready.
	Optional bool

	// Reduce returns what the cache keeps of an object. No Secret's content may stay in memory.
	Reduce   func(metav1.Object) metav1.Object
	Indexers cache.Indexers
	// Changed is called for each change. Listed is set for the objects that were there when the informer started.
	Changed func(before, after metav1.Object, listed bool)
}

// Object is what the caches keep of all objects but Pawl's own.
type Object struct {
	metav1.ObjectMeta
	// Owner is the ID of the object of Pawl's that this object was made for.
	Owner string
	// Data is what the cache has worked out from the rest.
	Data any

	lastWrite lastWrite
}

// Reduced returns the name and version of an object, with data in place of the rest.
func Reduced(obj metav1.Object, data any) *Object {
	return &Object{Owner: object.OwnerOf(obj), Data: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), Generation: obj.GetGeneration(),
	}}
}

// KeepName is the Reduce of a cache that only tells which objects exist.
func KeepName(obj metav1.Object) metav1.Object { return Reduced(obj, nil) }

// Latest returns the last known version of an object that has changed.
func Latest(before, after metav1.Object) metav1.Object { return cmp.Or(after, before) }

// Informer is a cache that follows a Watch.
type Informer struct {
	cache.SharedIndexInformer
	Watch

	started time.Time
	stop    context.CancelFunc
	outage  atomic.Pointer[outage]
}

type outage struct {
	since time.Time
	cause string
}

func (p *Pool) newInformer(w Watch) *Informer {
	informer := &Informer{Watch: w}
	var example runtime.Object = &metav1.PartialObjectMetadata{}
	open := p.Metadata.Resource(w.Resource).Namespace(w.Namespace).Watch
	if w.Whole {
		example, open = &unstructured.Unstructured{}, p.Dynamic.Resource(w.Resource).Namespace(w.Namespace).Watch
	}
	informer.SharedIndexInformer = cache.NewSharedIndexInformerWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			listed, err := w.list(ctx, p.rest, w.narrow(options))
			informer.noteFailure(err)
			return listed, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			changes, err := open(ctx, w.narrow(options))
			informer.noteFailure(err)
			if err == nil && informer.outage.Swap(nil) != nil {
				slog.DebugContext(ctx, "A watch is back", "resource", w.Resource.GroupResource())
			}
			return changes, err
		},
	}, example, cache.SharedIndexInformerOptions{Indexers: w.Indexers, ObjectDescription: w.Resource.String()})

	// These two fail only on an informer that has run.
	utilruntime.Must(informer.SetTransform(w.transform))
	_, err := informer.AddEventHandler(w.handler())
	utilruntime.Must(err)
	return informer
}

func (w Watch) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = w.Selector
	if w.Name != "" {
		options.FieldSelector = "metadata.name=" + w.Name
	}
	return options
}

func (w Watch) transform(obj any) (any, error) {
	switch obj := obj.(type) {
	case *listedItem:
		return obj.kept, nil
	case *unstructured.Unstructured, *metav1.PartialObjectMetadata:
		return w.Reduce(obj.(metav1.Object)), nil
	}
	return obj, nil
}

func (w Watch) handler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(obj any, listed bool) { w.Changed(nil, obj.(metav1.Object), listed) },
		UpdateFunc: func(before, after any) { w.Changed(before.(metav1.Object), after.(metav1.Object), false) },
		DeleteFunc: func(obj any) {
			if deleted, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = deleted.Obj
			}
			if obj, ok := obj.(metav1.Object); ok {
				w.Changed(obj, nil, false)
			}
		},
	}
}

func (i *Informer) noteFailure(err error) {
	if err != nil {
		i.outage.CompareAndSwap(nil, &outage{since: time.Now(), cause: step.NetworkCause(err)})
	}
}

func (i *Informer) dependency() object.Ref { return object.Ref{Kind: "Informer", Name: i.ID} }

// Find returns nil if the cache has no object of that namespace and name.
func (i *Informer) Find(ref object.Ref) metav1.Object {
	if i == nil {
		return nil
	}
	cached, _, _ := i.GetStore().GetByKey(path.Join(ref.Namespace, ref.Name)) // A cache in memory cannot fail.
	obj, _ := cached.(metav1.Object)
	return obj
}

// All returns every object of the cache.
func (i *Informer) All() []metav1.Object {
	if i == nil {
		return nil
	}
	return asObjects(i.GetStore().List())
}

// ByIndex returns the objects that one of the cache's indexes has under a key.
func (i *Informer) ByIndex(index, key string) []metav1.Object {
	if i == nil {
		return nil
	}
	cached, _ := i.GetIndexer().ByIndex(index, key) // An index that does not exist has no objects.
	return asObjects(cached)
}

func asObjects(cached []any) []metav1.Object {
	objects := make([]metav1.Object, len(cached))
	for i, obj := range cached {
		objects[i] = obj.(metav1.Object)
	}
	return objects
}
