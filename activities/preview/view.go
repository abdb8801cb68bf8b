package preview

import (
	"context"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
)

// view reads Pawl's objects for the question of whom a plan wakes. It lists each kind once.
type view struct {
	client *kube.Client
	// sketch is nil for the cluster as it is.
	sketch *kube.Sketch

	lists    map[string][]v1alpha1.Object
	template *v1alpha1.TenantTemplate
	tenants  map[string]*v1alpha1.Tenant
}

func (v *view) list(ctx context.Context, kind object.Kind) (_ []v1alpha1.Object, err error) {
	listed, known := v.lists[kind.Name]
	if known {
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
	if v.tenants != nil {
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
