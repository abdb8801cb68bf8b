package trigger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/step"
)

// A watch that has been down for this long makes the trigger unready. A restart of the API server takes less.
const longestOutage = 15 * time.Second

// watches makes informers, and knows which of them are down.
type watches struct {
	rest     rest.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// down holds an outage for each *watched that has one.
	down sync.Map
}

// watched is what one informer lists and watches.
type watched struct {
	resource            schema.GroupVersionResource
	namespace, selector string
	// name, if set, narrows it to one object.
	name     string
	indexers cache.Indexers
	// optional is set for a kind that a user has named, whose trouble is that user's and shows on the object.
	optional bool
}

func (w *watched) narrow(options *metav1.ListOptions) {
	if options.LabelSelector = w.selector; w.name != "" {
		options.FieldSelector = "metadata.name=" + w.name
	}
}

type outage struct {
	since time.Time
	cause string
}

// whole returns an informer that gets whole objects. It must be given to handle before it runs.
func (w *watches) whole(what watched) cache.SharedIndexInformer {
	return w.informer(&what, wholeObjects, w.dynamic.Resource(what.resource).Namespace(what.namespace).Watch)
}

// metadataOnly returns one that never gets an object's content.
func (w *watches) metadataOnly(what watched) cache.SharedIndexInformer {
	return w.informer(&what, onlyMetadata, w.metadata.Resource(what.resource).Namespace(what.namespace).Watch)
}

func (w *watches) informer(what *watched, as form, open cache.WatchFuncWithContext) cache.SharedIndexInformer {
	informer := &frugalInformer{api: w.rest, what: what, form: as}
	informer.SharedIndexInformer = cache.NewSharedIndexInformerWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			what.narrow(&options)
			listed, err := informer.list(ctx, options)
			if err != nil {
				w.fail(ctx, what, err)
			}
			return listed, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			what.narrow(&options)
			changes, err := open(ctx, options)
			if err != nil {
				w.fail(ctx, what, err)
			} else if _, wasDown := w.down.LoadAndDelete(what); wasDown {
				slog.DebugContext(ctx, "A watch is back", "resource", what.resource.GroupResource())
			}
			return changes, err
		},
	}, as.example, cache.SharedIndexInformerOptions{Indexers: what.indexers, ObjectDescription: what.resource.String()})
	return informer
}

func (w *watches) fail(ctx context.Context, what *watched, err error) {
	if _, known := w.down.LoadOrStore(what, outage{since: time.Now(), cause: step.NetworkCause(err)}); !known {
		// An informer that is stopped is not down.
		context.AfterFunc(ctx, func() { w.down.Delete(what) })
	}
}

// check names the watches that stay down.
func (w *watches) check(now time.Time) error {
	if problems := w.outages(now); len(problems) > 0 {
		return errors.New(strings.Join(slices.Compact(problems), "; "))
	}
	return nil
}

func (w *watches) outages(now time.Time) (problems []string) {
	for what, o := range w.down.Range {
		if o := o.(outage); now.Sub(o.since) > longestOutage && !what.(*watched).optional {
			problems = append(problems, fmt.Sprintf("the watch of %s is down (%s)", what.(*watched).resource.GroupResource(), o.cause))
		}
	}
	slices.Sort(problems)
	return problems
}

// handle calls changed with an object before and after each change. One of the two is nil if it was created or deleted.
// Listed is set for what was there when the informer started.
func handle(informer cache.SharedIndexInformer, reduce cache.TransformFunc, changed func(before, after metav1.Object, listed bool)) error {
	if err := informer.SetTransform(reduce); err != nil {
		return err
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(obj any, listed bool) { changed(nil, obj.(metav1.Object), listed) },
		UpdateFunc: func(before, after any) { changed(before.(metav1.Object), after.(metav1.Object), false) },
		DeleteFunc: func(obj any) {
			if deleted, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = deleted.Obj
			}
			if obj, ok := obj.(metav1.Object); ok {
				changed(obj, nil, false)
			}
		},
	})
	return err
}
