package automations

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
)

// AutomationKind is the kind Automation. Its runs and their objects are inputs too: trigger/automations adds them.
var AutomationKind = kind.Kind{
	Kind:   object.Automation,
	Inputs: func(v1alpha1.Object, *kind.View) kind.Inputs { return kind.Inputs{} },
	Reads:  []kind.Resource{kind.Namespaces, kind.CRDs},
}

// RunKind is the kind AutomationRun. What its steps read is known only once they have run, so status.watched lists it.
var RunKind = kind.Kind{
	Kind: object.AutomationRun,
	Inputs: func(_ v1alpha1.Object, view *kind.View) kind.Inputs {
		return kind.Inputs{Settings: []string{view.Settings.VaultAddress, view.Settings.VaultMount}}
	},
	Reads:     []kind.Resource{kind.Secrets.InSystemNamespace()},
	Indexes:   []*kind.Index{RunsByAutomation},
	Tenant:    kind.WithView(tenantOfRun),
	HasRecord: kind.Typed(func(r *v1alpha1.AutomationRun) bool { return len(r.Status.Made) > 0 }),
	Controller: kind.Typed(func(r *v1alpha1.AutomationRun) object.Ref {
		return object.Automation.Ref("", r.Spec.Automation)
	}),
	PlannedByExtension: true,
}

// RunsByAutomation finds the runs of an Automation by its name.
var RunsByAutomation = &kind.Index{
	Name: "runs by Automation",
	Key:  kind.Typed(func(r *v1alpha1.AutomationRun) string { return r.Spec.Automation }),
}

// tenantOfRun lets a Tenant's runs include the AutomationRuns for it, its Clusters and its namespaces.
func tenantOfRun(r *v1alpha1.AutomationRun, view *kind.View) string {
	matched := r.Spec.Object
	switch {
	case matched.Group != v1alpha1.GroupVersion.Group:
	case matched.Kind == object.Tenant.Name:
		return matched.Name
	case matched.Kind == object.Cluster.Name:
		if cluster := kind.Get[*v1alpha1.Cluster](view, RefOf(matched)); cluster != nil {
			return cluster.Spec.TenantRef.Name
		}
	}
	return replication.TenantOfNamespace(view, matched.Namespace)
}
