// Package trigger watches Kubernetes and wakes the workflows of the objects that need a run.
// It never calls git or Vault.
package trigger

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/status"
)

const lookers = 8

// Events records Kubernetes events.
type Events interface {
	Emit(context.Context, kubeclient.Object, status.Event)
}

// Options are what a Trigger works with.
type Options struct {
	Kubernetes *rest.Config
	Temporal   client.Client
	// ExplainTemporal turns an error from Temporal into its cause and cure.
	ExplainTemporal func(error) error
	Events          Events
	Metrics         prometheus.Registerer
	Settings        settings.Settings
}

// Trigger decides when each object needs a run.
type Trigger struct {
	temporal client.Client
	explain  func(error) error
	events   Events
	settings settings.Settings

	caches *caches
	queue  workqueue.TypedRateLimitingInterface[object.Ref]
	// tracked holds a *tracked for each object.Ref. The queue hands an object to one looker at a time.
	tracked  sync.Map
	errands  *errands
	rechecks rechecks
	// watching is set once it has seen every object.
	watching atomic.Bool
	// digests holds a string for each digestKey.
	digests *cache.LRUExpireCache

	metrics prometheus.Registerer
	wakes   *prometheus.CounterVec
	backlog backlog
}

// New returns a trigger that has not started.
func New(options Options) (*Trigger, error) {
	t := &Trigger{
		temporal: options.Temporal, explain: options.ExplainTemporal, events: options.Events, settings: options.Settings, metrics: options.Metrics,
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[object.Ref](100*time.Millisecond, 5*time.Second)),
		wakes: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "pawl_wakes_total", Help: "Signals that the trigger has sent to workflows."}, []string{"kind"}),
	}
	t.errands, t.rechecks, t.digests = newErrands(), newRechecks(), cache.NewLRUExpireCache(knownDigests)
	t.caches = &caches{settings: options.Settings, changedSoon: t.lookSoon, mend: t.errands.add}
	t.caches.kinds.newMapper = func() (meta.RESTMapper, error) { return kube.NewMapper(options.Kubernetes) }
	var err error
	if t.caches.rest, err = rest.UnversionedRESTClientFor(dynamic.ConfigFor(options.Kubernetes)); err != nil {
		return nil, err
	}
	if t.caches.dynamic, err = dynamic.NewForConfig(options.Kubernetes); err != nil {
		return nil, err
	}
	if t.caches.metadata, err = metadata.NewForConfig(options.Kubernetes); err != nil {
		return nil, err
	}
	return t, errors.Join(t.caches.build(), t.watchPause())
}

// Run watches until ctx ends, after which it signals and writes nothing more. A trigger runs once.
func (t *Trigger) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, t.queue.ShutDown)()
	defer context.AfterFunc(ctx, t.errands.queue.ShutDown)()
	// Until every cache is full, an input that is only not listed yet would look deleted.
	if err := t.caches.start(ctx); err != nil {
		return err
	}
	stopMetrics, err := t.serveMetrics()
	if err != nil {
		return err
	}
	defer stopMetrics()
	t.watching.Store(true)
	slog.InfoContext(ctx, "The trigger is watching")
	var group sync.WaitGroup
	repeat := func(count int, next func(context.Context) bool) {
		for range count {
			group.Go(func() {
				for more := true; more && ctx.Err() == nil; {
					more = next(ctx)
				}
			})
		}
	}
	repeat(lookers, t.lookAtNext)
	repeat(errandRunners, t.runNextErrand)
	group.Wait()
	return nil
}

// Check returns nil once the trigger has seen every object, and for as long as no watch stays down.
func (t *Trigger) Check(context.Context) error {
	if err := t.caches.check(time.Now()); err != nil || t.watching.Load() {
		return err
	}
	return errors.New("has not started yet")
}
