package trigger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
)

// A watch that has been down for this long makes the trigger unready. A restart of the API server takes less.
const longestOutage = 15 * time.Second

// Pool runs all of the trigger's informers.
type Pool struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	config *rest.Config
	rest   rest.Interface
	// notify is called with the dependency of an optional informer that has synced or was stopped.
	notify   func(...object.Ref)
	watchdog watchdog

	mu sync.RWMutex
	// ctx is nil until the pool has started.
	ctx       context.Context
	informers map[string]*Informer
	mapper    meta.RESTMapper
}

func newPool(config *rest.Config, notify func(...object.Ref)) (_ *Pool, err error) {
	p := &Pool{config: config, notify: notify, informers: map[string]*Informer{}}
	if p.rest, err = rest.UnversionedRESTClientFor(dynamic.ConfigFor(config)); err != nil {
		return nil, err
	}
	if p.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if p.Metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	p.mapper, err = kube.NewMapper(config)
	return p, err
}

// Get returns the informer with that ID, or nil. The methods that read a cache take nil for an empty one.
func (p *Pool) Get(id string) *Informer {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.informers[id]
}

// Ensure returns the informer with the ID of w, and adds it if there is none.
func (p *Pool) Ensure(w Watch) *Informer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.informers[w.ID] == nil {
		p.informers[w.ID] = p.newInformer(p.watchdog.guard(w.recovering()))
		if p.ctx != nil {
			p.run(p.informers[w.ID])
		}
	}
	return p.informers[w.ID]
}

// start runs the informers that were added so far, and waits until their caches are full.
func (p *Pool) start(ctx context.Context) error {
	var synced []cache.InformerSynced
	p.mu.Lock()
	p.ctx = ctx
	for _, informer := range p.informers {
		p.run(informer)
		synced = append(synced, informer.HasSynced)
	}
	p.mu.Unlock()
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

func (p *Pool) run(informer *Informer) {
	ctx, stop := context.WithCancel(p.ctx)
	informer.started, informer.stop = time.Now(), stop
	go informer.RunWithContext(ctx)
	if informer.Optional {
		go func() {
			if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
				p.notify(informer.dependency())
			}
		}()
	}
}

// StopIf stops the optional informers that match. An object that still needs a stopped informer starts it again.
func (p *Pool) StopIf(matches func(*Informer) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.informers, func(_ string, informer *Informer) bool {
		if !informer.Optional || !matches(informer) {
			return false
		}
		informer.stop()
		p.notify(informer.dependency())
		return true
	})
}

// Mapping returns nil for a kind that is not served.
func (p *Pool) Mapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	p.mu.RLock()
	mapper := p.mapper
	p.mu.RUnlock()
	mapping, err := kube.MappingOf(mapper, kind, versions...)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return mapping, err
}

// forgetCRD drops the mappings and the informers of a CRD that has changed or gone.
func (p *Pool) forgetCRD(name string) {
	if mapper, err := kube.NewMapper(p.config); err == nil { // The same call has worked before.
		p.mu.Lock()
		p.mapper = mapper
		p.mu.Unlock()
	}
	p.StopIf(func(i *Informer) bool { return i.Resource.GroupResource().String() == name })
}

// outages names the required watches that stay down.
func (p *Pool) outages(now time.Time) (problems []string) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, i := range p.informers {
		if o := i.outage.Load(); o != nil && !i.Optional && now.Sub(o.since) > longestOutage {
			resource := i.Resource.GroupResource()
			problems = append(problems, fmt.Sprintf("the watch of %s is down (%s)", resource, o.cause))
		}
	}
	slices.Sort(problems)
	return problems
}
