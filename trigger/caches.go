package trigger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
)

const (
	// byTenant finds the Clusters of a Tenant, by its name.
	byTenant = "tenant"
	// byServed finds Pawl's objects by the ID of the one that they serve.
	byServed = "served"
	// byOwner finds a record by the ID of its object.
	byOwner = "owner"
)

// caches watch Pawl's objects, their inputs and what was made for them. Of all but the first
// they keep only names and versions, so no Secret's content stays in memory.
type caches struct {
	watches
	settings settings.Settings
	// changedSoon is called with every object that should be looked at, and mend with every namespace.
	changedSoon func(object.Ref, time.Duration)
	mend        func(namespace string, e errand)

	// These two are by kind.
	objects, made                        map[string]cache.SharedIndexInformer
	records, namespaces, crds, templates cache.SharedIndexInformer
	backups, states, operatorRecords     cache.SharedIndexInformer
	kinds                                kindCaches
	owners                               owners
	dependants                           dependants
	subjects                             subjects
	pause                                pause
	// fewSecrets are by namespace.
	fewSecrets map[string]*kindCache
	// startOptional has a function for each optional kind, which starts its cache once.
	startOptional map[string]func()
	// full is set once all that start waits for has been listed. Every object is looked at after that.
	full atomic.Bool
}

func (c *caches) changed(ref object.Ref) { c.changedSoon(ref, settleTime) }

func (c *caches) build() error {
	c.objects, c.made = map[string]cache.SharedIndexInformer{}, map[string]cache.SharedIndexInformer{}
	c.kinds.watches, c.kinds.changed, c.kinds.synced, c.kinds.running = &c.watches, c.entryChanged, c.kindSynced, map[schema.GroupKind]*kindCache{}
	errs := []error{c.watchInputs()}
	for _, row := range table {
		errs = append(errs, c.addObjects(row))
	}
	for kind, made := range madeKinds {
		namespace, needed := made.scope(c.settings)
		if !needed {
			continue
		}
		c.made[kind] = c.whole(watched{resource: made.resource, namespace: namespace, selector: managedAs(object.ManagedAsObject), optional: made.optional})
		errs = append(errs, handle(c.made[kind], keepDigest, func(before, after metav1.Object, _ bool) {
			obj := latest(before, after)
			c.wakeDependants(object.Ref{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()})
		}))
	}
	c.namespaces, c.crds = c.metadataOnly(watched{resource: namespaces}), c.metadataOnly(watched{resource: crds})
	c.templates = c.whole(watched{resource: v1alpha1.GroupVersion.WithResource(object.TenantTemplates)})
	c.records = c.metadataOnly(watched{
		resource: configMaps, namespace: c.settings.SystemNamespace, selector: managedAs(object.ManagedAsRecord),
		indexers: cache.Indexers{byOwner: func(obj any) ([]string, error) { return []string{obj.(*stub).owner}, nil }},
	})
	c.backups = c.metadataOnly(watched{resource: secrets, namespace: c.settings.SystemNamespace, selector: managedAs(object.ManagedAsBackup)})
	return errors.Join(append(errs, c.watchOperatorRecords(), c.watchStates(),
		handle(c.templates, decodeAs(object.TenantTemplate.Kind, func() any { return &v1alpha1.TenantTemplate{} }), c.templateChanged),
		handle(c.namespaces, keepNamespace, c.namespaceChanged), handle(c.crds, keepVersion, c.crdChanged),
		handle(c.records, keepVersion, func(before, after metav1.Object, _ bool) { c.ownerChanged(latest(before, after).(*stub).owner) }),
		handle(c.backups, keepBackup, func(before, after metav1.Object, _ bool) { c.ownerChanged(latest(before, after).(*backup).owner) }),
	)...)
}

func (c *caches) addObjects(r row) error {
	c.objects[r.kind.Name] = c.whole(watched{resource: r.kind.Resource(), indexers: cache.Indexers{
		byTenant: tenantOf, byAutomation: automationOf,
		byServed: func(obj any) ([]string, error) { return []string{c.served(r, obj).ID()}, nil },
	}})
	return handle(c.objects[r.kind.Name], decodeAs(r.kind.Name, func() any { return r.kind.New() }), func(before, after metav1.Object, _ bool) {
		obj := latest(before, after)
		ref := r.kind.Ref(obj.GetNamespace(), obj.GetName())
		if o, ok := c.ownerOf(ref, obj); ok {
			o.stale.Store(true) // Its status may list other kinds.
		}
		c.changed(ref)
		c.wakeDependants(ref)
		if served := c.served(r, obj); served != (object.Ref{}) {
			c.changed(served)
		}
		switch r.kind.Name {
		case object.Tenant.Name:
			c.tenantChanged(before, after)
			c.clusterTemplateChanged(before, after)
		case object.Automation.Name:
			c.automationChanged(before, after)
		case object.AutomationRun.Name:
			if r, ok := obj.(*v1alpha1.AutomationRun); ok {
				c.changed(object.Automation.Ref("", r.Spec.Automation))
			}
		case object.Cluster.Name:
			c.clusterChanged(before, after)
		case object.Catalog.Name, object.Operator.Name:
			c.operatorsChanged()
		}
	})
}

func managedAs(value string) string { return v1alpha1.LabelManaged + "=" + value }

// start returns once every cache is full, or with an error if ctx ends first.
func (c *caches) start(ctx context.Context) error {
	c.startOptional = map[string]func(){}
	for kind, informer := range c.made {
		if madeKinds[kind].optional {
			c.startOptional[kind] = sync.OnceFunc(func() { go informer.RunWithContext(ctx) })
		}
	}
	c.kinds.ctx = ctx
	full, err := c.startInputs(ctx)
	if err != nil {
		return err
	}
	for _, informer := range append(c.needed(), c.pause.SharedIndexInformer) {
		go informer.RunWithContext(ctx)
		full = append(full, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), full...) {
		return ctx.Err()
	}
	c.full.Store(true)
	go wait.Until(c.dropUnusedKinds, time.Minute, ctx.Done())
	return nil
}
