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

// namespace reads one namespace, and reports whether it is there and not being deleted.
func (s *trip) namespace(ctx context.Context, name string, reach replication.Reach) (replication.Namespace, bool, error) {
	live, err := s.pawl.ReadMetadata(ctx, kube.Namespaces, "", name)
	if live == nil || object.Deleting(live) {
		return replication.Namespace{}, false, err
	}
	ns := replication.Namespace{Metadata: replication.MetadataOf(live)}
	if tenant := replication.TenantNameOf(ns.Metadata, s.settings); tenant != "" && reach.NeedsTenants() {
		ns.Tenant, err = s.tenant(ctx, tenant)
	}
	return ns, err == nil, err
}

// tenant returns nil for one that does not exist.
func (s *trip) tenant(ctx context.Context, name string) (*replication.Metadata, error) {
	if known, isKnown := s.tenants.Load(name); isKnown {
		return known.(*replication.Metadata), nil
	}
	if _, err := object.ParseRef(object.Tenant.Name+"/"+name, ""); err != nil {
		return nil, nil //nolint:nilerr // A label can hold what is no Tenant's name.
	}
	live, err := s.pawl.ReadMetadata(ctx, tenantResource, "", name)
	if err != nil {
		return nil, err
	}
	var tenant *replication.Metadata
	if live != nil {
		tenant = replication.TenantMetadata(live)
	}
	s.tenants.Store(name, tenant)
	return tenant, nil
}

var tenantResource = kube.ClusterScoped(v1alpha1.GroupVersion.WithKind(object.Tenant.Name), object.Tenant.Plural)

// roster is the namespaces that an owner may reach, as they were listed.
type roster struct {
	live map[string]replication.Namespace
	// ending holds those that are being deleted.
	ending map[string]bool

	query   kube.Query
	version string
	// changed holds the names of those that have changed since, and blind is set once that is no longer known.
	changed sync.Map
	blind   atomic.Bool
}

func (s *trip) listNamespaces(ctx context.Context) (*roster, error) {
	r := &roster{live: map[string]replication.Namespace{}, ending: map[string]bool{}}
	selector, reachesAny := s.plan.Reach.Selector(s.settings.TenantLabel)
	if !reachesAny {
		return r, nil
	}
	var err error
	r.query = kube.Query{Resource: kube.Namespaces, Selector: selector}
	r.version, err = s.pawl.Visit(ctx, r.query, func(obj metav1.Object) {
		if object.Deleting(obj) {
			r.ending[obj.GetName()] = true
		} else {
			r.live[obj.GetName()] = replication.Namespace{Metadata: replication.MetadataOf(obj)}
		}
	})
	if err != nil || !s.plan.Reach.NeedsTenants() {
		return r, err
	}
	if s.plan.Reach.Tenant == "" {
		// One list spares a read for each.
		if _, err := s.pawl.Visit(ctx, kube.Query{Resource: tenantResource}, func(obj metav1.Object) { s.tenants.Store(obj.GetName(), replication.TenantMetadata(obj)) }); err != nil {
			return nil, err
		}
	}
	for name, ns := range r.live {
		if tenant := replication.TenantNameOf(ns.Metadata, s.settings); tenant != "" {
			if ns.Tenant, err = s.tenant(ctx, tenant); err != nil {
				return nil, err
			}
			r.live[name] = ns
		}
	}
	return r, nil
}

// follow notes changes until ctx ends, so that a namespace which leaves its Tenant during a long rollout gets nothing more from it.
func (r *roster) follow(ctx context.Context, pawl *kube.Actor) {
	if r.version == "" {
		return
	}
	defer r.blind.Store(true)
	changes, err := pawl.Watch(ctx, r.query, r.version)
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		ns, isNamespace := change.Object.(*metav1.PartialObjectMetadata)
		if !isNamespace {
			return
		}
		r.changed.Store(ns.Name, true)
	}
}

// isStale reports whether a namespace must be read again before anything is written to it.
func (r *roster) isStale(name string) bool {
	_, changed := r.changed.Load(name)
	return changed || r.blind.Load()
}
