package replication

import (
	"context"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
)

// namespace reads one namespace, and reports whether it exists and is not terminating.
func (r *rollout) namespace(
	ctx context.Context, name string, reach replication.Reach,
) (replication.Namespace, bool, error) {
	live, err := r.pawl.ReadMetadata(ctx, kube.Namespaces, "", name)
	if live == nil || object.Deleting(live) {
		return replication.Namespace{}, false, err
	}
	ns := replication.Namespace{Metadata: replication.MetadataOf(live)}
	if tenant := replication.TenantNameOf(ns.Metadata, r.settings); tenant != "" && reach.NeedsTenants() {
		ns.Tenant, err = r.tenant(ctx, tenant)
	}
	return ns, err == nil, err
}

// tenant returns a Tenant's metadata, or nil if the Tenant does not exist.
func (r *rollout) tenant(ctx context.Context, name string) (*replication.Metadata, error) {
	if known, isKnown := r.tenants.Load(name); isKnown {
		return known.(*replication.Metadata), nil
	}
	if _, err := object.ParseRef(object.Tenant.Name+"/"+name, ""); err != nil {
		return nil, nil //nolint:nilerr // A label's value need not be a valid Tenant name.
	}
	live, err := r.pawl.ReadMetadata(ctx, tenantResource, "", name)
	if err != nil {
		return nil, err
	}
	var tenant *replication.Metadata
	if live != nil {
		tenant = replication.TenantMetadata(live)
	}
	r.tenants.Store(name, tenant)
	return tenant, nil
}

var tenantResource = kube.ClusterScoped(v1alpha1.GroupVersion.WithKind(object.Tenant.Name), object.Tenant.Plural)

// namespaceList is a snapshot of the namespaces that an owner may reach.
type namespaceList struct {
	live        map[string]replication.Namespace
	terminating map[string]bool

	query   kube.Query
	version string
	// changed holds the namespaces that have changed since the list. After watchEnded, any may have.
	changed    sync.Map
	watchEnded atomic.Bool
}

func (r *rollout) listNamespaces(ctx context.Context) (_ *namespaceList, err error) {
	list := &namespaceList{live: map[string]replication.Namespace{}, terminating: map[string]bool{}}
	selector, reachesAny := r.plan.Reach.Selector(r.settings.TenantLabel)
	if !reachesAny {
		return list, nil
	}
	list.query = kube.Query{Resource: kube.Namespaces, Selector: selector}
	list.version, err = r.pawl.Visit(ctx, list.query, func(obj metav1.Object) {
		if object.Deleting(obj) {
			list.terminating[obj.GetName()] = true
		} else {
			list.live[obj.GetName()] = replication.Namespace{Metadata: replication.MetadataOf(obj)}
		}
	})
	if err != nil || !r.plan.Reach.NeedsTenants() {
		return list, err
	}
	if r.plan.Reach.Tenant == "" {
		// One list is cheaper than a read for each Tenant.
		store := func(obj metav1.Object) { r.tenants.Store(obj.GetName(), replication.TenantMetadata(obj)) }
		if _, err := r.pawl.Visit(ctx, kube.Query{Resource: tenantResource}, store); err != nil {
			return nil, err
		}
	}
	for name, ns := range list.live {
		if tenant := replication.TenantNameOf(ns.Metadata, r.settings); tenant != "" {
			if ns.Tenant, err = r.tenant(ctx, tenant); err != nil {
				return nil, err
			}
			list.live[name] = ns
		}
	}
	return list, nil
}

// watch notes changes until ctx ends, so that a namespace that leaves its Tenant mid-rollout gets no more copies.
func (list *namespaceList) watch(ctx context.Context, pawl *kube.Actor) {
	if list.version == "" {
		return
	}
	defer list.watchEnded.Store(true)
	changes, err := pawl.Watch(ctx, list.query, list.version)
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		ns, isNamespace := change.Object.(*metav1.PartialObjectMetadata)
		if !isNamespace {
			return
		}
		list.changed.Store(ns.Name, true)
	}
}

// isStale reports whether a namespace must be read again before anything is written to it.
func (list *namespaceList) isStale(name string) bool {
	_, changed := list.changed.Load(name)
	return changed || list.watchEnded.Load()
}
