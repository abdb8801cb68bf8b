// Package trigger watches Kubernetes and wakes the workflows of the objects that need a run.
// It names no kind, and never calls git or Vault. A feature that must watch in a way of its own has a subpackage.
package trigger

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/kinds"
)

const (
	workers = 8
	// Changes that come together, as from one `kubectl apply`, make one signal.
	settleTime = 50 * time.Millisecond
)

// Events records Kubernetes events.
type Events interface {
	Emit(context.Context, kubeclient.Object, status.Event)
}

// Options are what a Trigger works with.
type Options struct {
	Kubernetes *rest.Config
	Temporal   client.Client
	// ExplainTemporal turns an error from Temporal into its cause and its fix.
	ExplainTemporal func(error) error
	Events          Events
	Metrics         prometheus.Registerer
	Settings        settings.Settings
	Extensions      []func(*Trigger) Extension
}

// Trigger decides when each object needs a run.
type Trigger struct {
	Options
	// Informers has every cache, and the clients behind them.
	Informers *Pool

	// kinds are those of the groups that are on.
	kinds []kind.Kind
	// objects has the cache of each of those kinds, and owned the resources that they make. Both are by kind.
	objects    map[string]*Informer
	owned      map[string]kind.Resource
	extensions []Extension

	graph kind.Graph
	queue workqueue.TypedRateLimitingInterface[object.Ref]
	// states holds an *objectState for each object.Ref. The queue hands an object to one worker at a time.
	states sync.Map
	// memos holds a memo for each object.Ref.
	memos    sync.Map
	rechecks rechecks
	repairs  *repairs
	journal  *journal
	resyncs  resyncs
	// remoteWatches holds a *remoteWatcher for each dependency on an object in a workload cluster.
	remoteWatches sync.Map
	// settingsDigest goes into every signal.
	settingsDigest string
	// synced is set once every required cache is full.
	synced atomic.Bool
	// resumes counts the pauses that have ended.
	resumes atomic.Int64

	wakes   *prometheus.CounterVec
	backlog backlog
}

// New returns a trigger that has not started.
func New(options Options) (_ *Trigger, err error) {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[object.Ref](100*time.Millisecond, 5*time.Second)
	wakes := prometheus.CounterOpts{Name: "pawl_wakes_total", Help: "Signals that the trigger has sent to workflows."}
	t := &Trigger{
		Options: options, kinds: kinds.Served(options.Settings), rechecks: newRechecks(),
		repairs: newRepairs(), journal: newJournal(), settingsDigest: options.Settings.Digest(),
		resyncs: resyncs{schedules: map[time.Duration]*schedule{}},
		objects: map[string]*Informer{}, owned: map[string]kind.Resource{},
		queue: workqueue.NewTypedRateLimitingQueue(retries),
		wakes: prometheus.NewCounterVec(wakes, []string{"kind"}),
	}
	if t.Informers, err = newPool(options.Kubernetes, t.enqueueDependants); err != nil {
		return nil, err
	}
	t.watchObjects()
	t.watchOwned()
	t.watchInputs()
	t.watchRecords()
	t.watchPause()
	for _, extend := range options.Extensions {
		t.extensions = append(t.extensions, extend(t))
	}
	return t, nil
}

// Run watches until ctx ends, after which it signals and writes nothing more. A trigger runs once.
func (t *Trigger) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, t.queue.ShutDown)()
	// Until every cache is full, an input that is not listed yet would look deleted.
	if err := t.Informers.start(ctx); err != nil {
		return err
	}
	metrics := newCollector(t)
	if err := t.Metrics.Register(metrics); err != nil {
		return err
	}
	defer t.Metrics.Unregister(metrics)
	t.synced.Store(true)
	slog.InfoContext(ctx, "The trigger is watching")

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for ctx.Err() == nil {
				t.reconcileNext(ctx)
			}
		})
	}
	for _, e := range t.extensions {
		if e.Run != nil {
			running.Go(func() { e.Run(ctx) })
		}
	}
	running.Go(func() { wait.UntilWithContext(ctx, t.startResyncs, shortestTurn/4) })
	wait.Until(t.stopUnusedInformers, time.Minute, ctx.Done())
	running.Wait()
	return nil
}

// Check returns nil once the trigger has seen every object, and for as long as no watch stays down and no task hangs.
func (t *Trigger) Check(context.Context) error {
	if outages := t.Informers.outages(time.Now()); len(outages) > 0 {
		return errors.New(strings.Join(slices.Compact(outages), "; "))
	}
	if !t.synced.Load() {
		return errors.New("has not started yet")
	}
	return t.CheckProgress()
}

// Enqueue has an object reconciled in a moment.
func (t *Trigger) Enqueue(ref object.Ref) { t.EnqueueAfter(ref, settleTime) }

// EnqueueAfter has an object reconciled after a delay, or sooner if it is already due.
func (t *Trigger) EnqueueAfter(ref object.Ref, delay time.Duration) {
	t.backlog.add(ref, time.Now().Add(delay))
	t.queue.AddAfter(ref, delay)
}

func (t *Trigger) enqueueDependants(dependencies ...object.Ref) {
	for _, dependant := range t.graph.Dependants(dependencies...) {
		t.Enqueue(dependant)
	}
}

func (t *Trigger) stopUnusedInformers() {
	t.Informers.StopIf(func(i *Informer) bool {
		return time.Since(i.started) > time.Minute && len(t.graph.Dependants(i.dependency())) == 0
	})
}

// watchPause follows `pawl pause`. During a pause the trigger reconciles nothing, and afterwards everything.
func (t *Trigger) watchPause() {
	t.Informers.Ensure(Watch{
		ID: brake.PauseName, Resource: kind.ConfigMaps.GroupVersionResource, Namespace: t.Settings.SystemNamespace,
		Name: brake.PauseName, Reduce: KeepName,
		Changed: func(before, after metav1.Object, _ bool) {
			switch {
			case before == nil:
				slog.Warn("Pawl is paused")
			case after == nil:
				slog.Info("Pawl is resumed")
				t.resumes.Add(1)
				for ref := range t.states.Range {
					t.queue.Add(ref.(object.Ref))
				}
			}
		},
	})
}

// Paused reports whether `pawl pause` is in force.
func (t *Trigger) Paused() bool { return len(t.Informers.Get(brake.PauseName).All()) > 0 }
