package trigger

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
)

const (
	// Past this rate, namespaces get no runs of their own. Their owners' passes do that work in bulk, at less cost.
	errandsPerSecond, errandBurst = 10, 50
	ownersPerErrand               = 100
	errandRunners                 = 4
	rememberedNamespaces          = 4096
)

// errand is what the run of one namespace should look at.
type errand struct {
	reason string
	owners []object.Ref
	// drift is set if someone undid Pawl's work.
	drift bool
}

// errands have a queue of their own, so that they wait for no look at a large owner.
type errands struct {
	queue   workqueue.TypedDelayingInterface[string]
	limiter *rate.Limiter
	// repairs holds the memory of each namespace that was lately repaired.
	repairs *cache.LRUExpireCache

	mu      sync.Mutex
	pending map[string]errand
}

func newErrands() *errands {
	return &errands{
		queue: workqueue.NewTypedDelayingQueue[string](), limiter: rate.NewLimiter(errandsPerSecond, errandBurst),
		repairs: cache.NewLRUExpireCache(rememberedNamespaces), pending: map[string]errand{},
	}
}

func (e *errands) add(namespace string, next errand) {
	if len(next.owners) == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	earlier, waiting := e.pending[namespace]
	if !waiting && !e.limiter.Allow() {
		return
	}
	next.owners = append(slices.DeleteFunc(earlier.owners, func(o object.Ref) bool { return slices.Contains(next.owners, o) }), next.owners...)
	next.owners = next.owners[:min(len(next.owners), ownersPerErrand)]
	e.pending[namespace] = next

	var delay time.Duration
	if !waiting && next.drift {
		remembered, _ := e.repairs.Get(namespace)
		m, _ := remembered.(memory)
		now := time.Now()
		delay = max(m.driftAllowed().Sub(now), 0)
		m.noteDrift(now.Add(delay))
		e.repairs.Add(namespace, m, delay+2*driftMemory)
	}
	if !waiting || !next.drift {
		e.queue.AddAfter(namespace, delay)
	}
}

func (e *errands) take(namespace string) (errand, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken, ok := e.pending[namespace]
	delete(e.pending, namespace)
	return taken, ok
}

// runNextErrand does not retry: what is not done here, the owner's recount finds.
func (t *Trigger) runNextErrand(ctx context.Context) bool {
	name, ended := t.errands.queue.Get()
	if ended {
		return false
	}
	defer t.errands.queue.Done(name)
	e, ok := t.errands.take(name)
	if !ok || t.caches.pause.holds() {
		return true
	}
	var tenant string
	if ns, _ := t.caches.namespace(name); ns.Tenant != nil {
		tenant = ns.Tenant.Name
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	ref := object.Namespace.Ref("", name)
	if err := t.wake(ctx, ref, tenant, run.SignalWake, run.Wake{Reason: e.reason, Owners: e.owners}); err != nil {
		slog.WarnContext(ctx, "Cannot start a run, which leaves the namespace to its owners' runs", "object", ref.ID(), "error", err)
	}
	return true
}
