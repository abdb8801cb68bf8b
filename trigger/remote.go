package trigger

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
)

const (
	// remotePoll is the time between two reads of an object that cannot be watched.
	remotePoll = time.Minute
	// A cluster that does not answer is asked again after a pause that doubles.
	shortestRemotePause, longestRemotePause = time.Second, 30 * time.Second
	// remoteSettleTime makes one read of the changes that come together.
	remoteSettleTime = 200 * time.Millisecond
)

// RemoteWatch follows one object in a workload cluster. Watching a single object takes few rights there, and keeps
// nothing of the cluster in memory.
type RemoteWatch struct {
	KubeConfig      kubeconfig.Ref
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// Selector picks a list of objects, if there is no Name.
	Selector string
	// After holds all that Observe depends on, and the state that a run has reported. A new value starts a new
	// watch, so no sighting is older than the status that it is compared with.
	After string
	// Observe reads the object, and returns what matters of it. It is called after each change.
	Observe func(context.Context, *kube.Remote) (string, error)
	// Polls also has Observe called every minute, for what no watch shows.
	Polls bool
}

// Sighting is the latest outcome of RemoteWatch.Observe.
type Sighting struct {
	Value  string
	Failed bool
}

// WatchRemote starts a watch unless it runs, and keeps it running while the object goes on asking for it. It never
// waits for the cluster: it returns nil until there is a sighting, and the object is reconciled at each new one.
func (r *Request) WatchRemote(w RemoteWatch) *Sighting {
	t := r.trigger
	secret := r.View.Get(w.KubeConfig.Secret(t.Settings.SystemNamespace))
	if secret == nil {
		return nil
	}
	id := fmt.Sprintln(w.KubeConfig, secret.GetResourceVersion(), w.Kind, w.Namespace, w.Name, w.Selector, w.After)
	watcher := &remoteWatcher{RemoteWatch: w, trigger: t, dependency: object.Ref{Kind: "Remote watch", Name: id}}
	r.View.DependOn(watcher.dependency)
	running, found := t.remoteWatches.LoadOrStore(watcher.dependency, watcher)
	if !found {
		watcher.started = time.Now()
		go watcher.run(t.Informers.ctx)
	}
	return running.(*remoteWatcher).latest.Load()
}

type remoteWatcher struct {
	RemoteWatch
	trigger    *Trigger
	dependency object.Ref
	started    time.Time
	cluster    *kube.Remote
	latest     atomic.Pointer[Sighting]
}

func (w *remoteWatcher) run(ctx context.Context) {
	defer w.trigger.enqueueDependants(w.dependency) // An object that has just asked for it starts it again.
	defer w.trigger.remoteWatches.Delete(w.dependency)
	for pause := shortestRemotePause; w.isNeeded(ctx); {
		if err := w.follow(ctx); err != nil {
			w.publish(Sighting{Failed: true})
			pause = min(2*pause, longestRemotePause)
		} else {
			pause = shortestRemotePause
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// isNeeded gives the reconciliation that started the watch time to enter its dependency in the graph.
func (w *remoteWatcher) isNeeded(ctx context.Context) bool {
	return ctx.Err() == nil &&
		(time.Since(w.started) < ReconcileTimeout || len(w.trigger.graph.Dependants(w.dependency)) > 0)
}

// follow returns nil when the watch has ended, or is no longer needed.
func (w *remoteWatcher) follow(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := w.connect(ctx); err != nil {
		return err
	}
	// The watch opens before the first read, so that no change falls between them.
	changes := w.open(ctx)
	if changes != nil {
		defer changes.Stop()
	}
	for {
		reading, cancel := context.WithTimeout(ctx, 2*kube.AnswerTimeout)
		value, err := w.Observe(reading, w.cluster)
		cancel()
		if err != nil {
			return err
		}
		w.publish(Sighting{Value: value})
		if !w.awaitChange(ctx, changes) {
			return nil
		}
	}
}

func (w *remoteWatcher) connect(ctx context.Context) error {
	if w.cluster != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ReconcileTimeout)
	defer cancel()
	ref := w.KubeConfig.Secret(w.trigger.Settings.SystemNamespace)
	secrets := w.trigger.Informers.Dynamic.Resource(kind.Secrets.GroupVersionResource).Namespace(ref.Namespace)
	secret, err := secrets.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", w.KubeConfig.Key())
	file, _ := base64.StdEncoding.DecodeString(encoded) // The API server wrote it.
	w.cluster, err = kube.OpenRemote(w.KubeConfig, file)
	return err
}

// open returns nil if the object cannot be watched. Observe then meets the same error, or else takes the watch's place.
func (w *remoteWatcher) open(ctx context.Context) watch.Interface {
	// Only the opening has a deadline. The watch ends with ctx.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(kube.AnswerTimeout, cancel).Stop()
	if resource, err := w.cluster.Resolve(ctx, w.Kind); err == nil {
		query := kube.Query{Resource: resource, Namespace: w.Namespace, Selector: w.Selector}
		if changes, err := w.cluster.WatchObject(ctx, query, w.Name); err == nil {
			return changes
		}
	}
	return nil
}

// awaitChange reports whether to read the object again under the same watch.
func (w *remoteWatcher) awaitChange(ctx context.Context, changes watch.Interface) bool {
	var events <-chan watch.Event
	if changes != nil {
		events = changes.ResultChan()
	}
	var settled <-chan time.Time
	for ticks := time.Tick(remotePoll); ; {
		select {
		case <-ctx.Done():
			return false
		case _, isOpen := <-events:
			if !isOpen {
				return false
			}
			if settled == nil {
				settled = time.After(remoteSettleTime)
			}
		case <-settled:
			return w.isNeeded(ctx)
		case <-ticks:
			if needed := w.isNeeded(ctx); !needed || changes == nil || w.Polls {
				return needed && changes != nil
			}
		}
	}
}

func (w *remoteWatcher) publish(now Sighting) {
	if before := w.latest.Swap(&now); before == nil || *before != now {
		w.trigger.enqueueDependants(w.dependency)
	}
}
