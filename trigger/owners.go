package trigger

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/trust"
)

// owner is an object that keeps copies, as the caches have it.
type owner struct {
	v1alpha1.Replicator
	// run names the workflow that keeps them.
	run object.Ref
	*parsed
}

// parsed is what is worked out once for each generation of an owner.
type parsed struct {
	uid        types.UID
	generation int64
	template   *v1alpha1.TenantTemplate
	// plan is nil if the spec is past understanding.
	plan    *replica.Plan
	sources []replica.Source
	kinds   []schema.GroupVersionKind

	// stale is set when digest must be worked out again. Only the looker that holds the owner reads or writes digest.
	stale  atomic.Bool
	digest string
}

// owners remembers a *parsed for each object.Ref.
type owners struct{ sync.Map }

func (c *caches) ownerOf(run object.Ref, cached any) (owner, bool) {
	obj, keepsCopies := cached.(v1alpha1.Replicator)
	if !keepsCopies || run != replica.RunFor(run) {
		return owner{}, false
	}
	known, _ := c.owners.Load(run)
	p, _ := known.(*parsed)
	var template *v1alpha1.TenantTemplate
	if run != run.Whole() {
		template = c.tenantTemplate()
	}
	if p == nil || p.uid != obj.GetUID() || p.generation != obj.GetGeneration() || p.template != template {
		filled := obj
		if template != nil {
			filled = onboard.WithTenantTemplate(obj.(*v1alpha1.Tenant), template)
		}
		p = parse(filled, c.settings)
		p.template = template
		c.owners.Store(run, p)
	}
	return owner{Replicator: obj, run: run, parsed: p}, true
}

// parse leaves errors to the run, which reports them.
func parse(obj v1alpha1.Replicator, s settings.Settings) *parsed {
	p := &parsed{uid: obj.GetUID(), generation: obj.GetGeneration(), sources: sourcesOf(obj, s)}
	p.stale.Store(true)
	if p.plan, _ = replica.Parse(obj, s.SystemNamespace); p.plan != nil {
		p.kinds = p.plan.Kinds()
	}
	return p
}

func sourcesOf(obj v1alpha1.Replicator, s settings.Settings) []replica.Source {
	if bundle, ok := obj.(*v1alpha1.Bundle); ok {
		sources, _ := trust.Sources(bundle, s.TrustNamespace())
		return sources
	}
	sources, _ := replica.OwnerOf(obj).Sources(s.SystemNamespace)
	return sources
}

// eachOwner visits them in the order in which a new namespace gets their copies.
func (c *caches) eachOwner(visit func(owner) bool) {
	for _, kind := range replica.Kinds {
		for _, cached := range c.objects[kind.Name].GetStore().List() {
			obj, ok := cached.(v1alpha1.Object)
			if !ok {
				continue
			}
			if o, ok := c.ownerOf(kind.Ref(obj.GetNamespace(), obj.GetName()), obj); ok && !visit(o) {
				return
			}
		}
	}
}

func (c *caches) findOwner(id string) (owner, bool) {
	if id == "" {
		return owner{}, false
	}
	ref, err := object.ParseID(id)
	if err != nil {
		return owner{}, false
	}
	ref = replica.RunFor(ref)
	return c.ownerOf(ref, lookUp(c.objects[ref.Kind], ref))
}

// isActive reports whether a change of the owner's copies or namespaces calls for a pass. In a teardown that is so
// only while deletions are held, which someone may settle by hand.
func (c *caches) isActive(o owner) bool {
	if o.plan == nil || c.servesDeleted(o.run, o.Replicator) {
		return o.plan != nil
	}
	hold, _ := object.HoldOn(o.Replicator, o.run, c.settings.ProtectByDefault)
	return hold == "" && (!object.Deleting(o) || len(o.run.StatusOf(o.Replicator).Held) > 0)
}

// planOf returns the plan of an active owner, confined as its run would confine it.
func (c *caches) planOf(o owner) *replica.Plan {
	plan := o.plan
	if !c.isAtWork(o.run, o.Replicator) {
		plan = replica.EmptyPlan(plan.Owner)
	}
	if o.run.Namespace == "" {
		return plan
	}
	confined := *plan
	if home, live := c.namespace(o.run.Namespace); live {
		confined.Reach.Tenant = replica.TenantNameOf(home.Metadata, c.settings)
	}
	return &confined
}

// watchedKinds returns those of which the owner has, or asks for, copies or sources.
func (o owner) watchedKinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, kind := range o.kinds {
		kinds = append(kinds, kind.GroupKind())
	}
	for _, kind := range o.GetReplicationStatus().CopiedKinds {
		if kind := schema.ParseGroupKind(kind); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// wants reports whether an active owner asks for a copy. It tells a deletion by someone else from Pawl's own pruning.
func (c *caches) wants(o owner, namespace string, key replica.Key) bool {
	plan := c.planOf(o)
	ns, live := c.namespace(namespace)
	if !live || !plan.Reach.Includes(ns) {
		return false
	}
	if bundle, ok := o.Replicator.(*v1alpha1.Bundle); ok {
		target := bundle.Spec.Target
		return key.Name == bundle.Name && (key.Kind == configMapKind && target.ConfigMap != nil || key.Kind == secretKind && target.Secret != nil)
	}
	return plan.For(ns).Find(key) != nil || plan.CopiesSourcesTo(ns) && slices.ContainsFunc(o.sources, func(source replica.Source) bool {
		return source.Kind.GroupKind() == key.Kind && slices.ContainsFunc(c.picked(source), func(e *entry) bool { return e.Name == key.Name })
	})
}
