package preview

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/settings"
)

// view reads Pawl's objects for the question of whom a plan wakes. It lists each kind once.
type view struct {
	client *kube.Client
	groups group.Set
	// sketch is nil for the cluster as it is.
	sketch *kube.Sketch

	lists    map[string][]v1alpha1.Object
	template *v1alpha1.TenantTemplate
	tenants  map[string]*v1alpha1.Tenant
	// homes holds the Tenant that each namespace names.
	homes map[string]string
}

func (v *view) list(ctx context.Context, kind object.Kind) (_ []v1alpha1.Object, err error) {
	listed, known := v.lists[kind.Name]
	if known || !v.groups.Serves(kind.Name) {
		return listed, nil
	}
	if listed, err = v.client.ListObjects(kube.WithSketch(ctx, v.sketch), kind, ""); err != nil {
		return nil, err
	}
	if v.lists == nil {
		v.lists = map[string][]v1alpha1.Object{}
	}
	v.lists[kind.Name] = listed
	return listed, nil
}

// readTemplates comes before filled.
func (v *view) readTemplates(ctx context.Context) (err error) {
	if v.tenants != nil || !v.groups.Serves(object.Tenant.Name) {
		return nil
	}
	if v.template, err = v.client.TenantTemplate(kube.WithSketch(ctx, v.sketch)); err != nil {
		return err
	}
	tenants, err := v.list(ctx, object.Tenant)
	v.tenants = map[string]*v1alpha1.Tenant{}
	for _, tenant := range tenants {
		v.tenants[tenant.GetName()] = onboard.WithTenantTemplate(tenant.(*v1alpha1.Tenant), v.template)
	}
	return err
}

// readHomes fills homes.
func (v *view) readHomes(ctx context.Context, s settings.Settings) error {
	if v.homes != nil || !v.groups.Has(group.Replication) {
		return nil
	}
	pawl, err := v.client.As("")
	if err != nil {
		return err
	}
	v.homes = map[string]string{}
	_, err = pawl.Visit(kube.WithSketch(ctx, v.sketch), kube.Query{Resource: kube.Namespaces, Selector: s.TenantLabel}, func(ns metav1.Object) {
		v.homes[ns.GetName()] = replica.TenantNameOf(replica.MetadataOf(ns), s)
	})
	return err
}

// filled returns an object as its steps see it, and all that its templates decide.
func (v *view) filled(obj v1alpha1.Object) (v1alpha1.Object, map[string]any) {
	switch written := obj.(type) {
	case *v1alpha1.Tenant:
		filled := onboard.WithTenantTemplate(written, v.template)
		return filled, map[string]any{"spec": filled.Spec}
	case *v1alpha1.Cluster:
		tenant := v.tenants[written.Spec.TenantRef.Name]
		if tenant == nil {
			return obj, nil
		}
		filled, err := onboard.WithClusterTemplate(written, tenant)
		if err != nil {
			return obj, map[string]any{"error": err.Error()}
		}
		effective := onboard.EffectiveCluster(filled, tenant)
		spec := filled.Spec
		spec.TenantGitRepoRevision, spec.GlobalGitRepoRevision = effective.TenantGitRepoRevision, effective.GlobalGitRepoRevision
		return filled, map[string]any{"spec": spec}
	}
	return obj, nil
}
