package replication

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/trigger"
)

const (
	// Past this rate, namespaces get no runs of their own. Their owners' passes do that work in bulk, at less cost.
	syncsPerSecond, syncBurst = 10, 50
	ownersPerSync             = 100
	syncWorkers               = 4
	rememberedNamespaces      = 4096
)

// syncRequest asks for a run of one namespace.
type syncRequest struct {
	reason string
	// owners lists whose copies the run syncs, in order.
	owners []object.Ref
	// drift is set if someone has undone Pawl's work.
	drift bool
	edits []run.Edit
}

// namespaceSyncs has a queue of its own, so that a namespace never waits for the reconciliation of a large owner.
type namespaceSyncs struct {
	trigger *trigger.Trigger
	queue   workqueue.TypedDelayingInterface[string]
	limiter *rate.Limiter
	// repairs holds a trigger.DriftBackoff for each namespace that was lately repaired.
	repairs *cache.LRUExpireCache

	mu      sync.Mutex
	pending map[string]syncRequest
}

func newNamespaceSyncs(t *trigger.Trigger) *namespaceSyncs {
	return &namespaceSyncs{
		trigger: t, queue: workqueue.NewTypedDelayingQueue[string](), pending: map[string]syncRequest{},
		limiter: rate.NewLimiter(syncsPerSecond, syncBurst), repairs: cache.NewLRUExpireCache(rememberedNamespaces),
	}
}

func (s *namespaceSyncs) add(namespace string, next syncRequest) {
	if len(next.owners) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, waiting := s.pending[namespace]
	if !waiting && !s.limiter.Allow() {
		return
	}
	next.owners = run.Wake{Owners: earlier.owners}.Merge(run.Wake{Owners: next.owners}).Owners
	next.owners = next.owners[:min(len(next.owners), ownersPerSync)]
	next.edits = slices.Concat(earlier.edits, next.edits)
	next.edits = next.edits[max(0, len(next.edits)-run.MaxEdits):]
	s.pending[namespace] = next

	var delay time.Duration
	if !waiting && next.drift {
		remembered, _ := s.repairs.Get(namespace)
		backoff, _ := remembered.(trigger.DriftBackoff)
		now := time.Now()
		delay = max(backoff.AllowedAt().Sub(now), 0)
		backoff.Note(now.Add(delay))
		s.repairs.Add(namespace, backoff, delay+2*trigger.DriftMemory)
	}
	if !waiting || !next.drift {
		s.queue.AddAfter(namespace, delay)
	}
}

func (s *namespaceSyncs) run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.queue.ShutDown)()
	var workers sync.WaitGroup
	for range syncWorkers {
		workers.Go(func() {
			for name, ended := s.queue.Get(); !ended && ctx.Err() == nil; name, ended = s.queue.Get() {
				s.start(ctx, name)
				s.queue.Done(name)
			}
		})
	}
	workers.Wait()
}

// start does not retry, because the owners' recounts find whatever it leaves undone.
func (s *namespaceSyncs) start(ctx context.Context, namespace string) {
	s.mu.Lock()
	request, ok := s.pending[namespace]
	delete(s.pending, namespace)
	s.mu.Unlock()
	if !ok || s.trigger.Paused() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trigger.ReconcileTimeout)
	defer cancel()
	ref, tenant := object.Namespace.Ref("", namespace), replication.TenantOfNamespace(s.trigger.View(), namespace)
	wake := run.Wake{Reason: request.reason, Owners: request.owners, Edits: request.edits}
	if err := s.trigger.Signal(ctx, ref, tenant, run.SignalWake, wake); err != nil {
		slog.WarnContext(ctx, "Cannot start a run, which leaves the namespace to its owners' runs",
			"object", ref.ID(), "error", err)
	}
}
