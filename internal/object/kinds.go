package object

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
)

// Kind is a kind that Pawl runs workflows for. Its name is also the workflow's type.
type Kind struct {
	Name       string
	Plural     string
	Namespaced bool
	New        func() v1alpha1.Object
}

// The kinds that Pawl runs workflows for.
var (
	Cluster = Kind{Name: "Cluster", Plural: "clusters", New: func() v1alpha1.Object { return &v1alpha1.Cluster{} }}
	Tenant  = Kind{Name: "Tenant", Plural: "tenants", New: func() v1alpha1.Object { return &v1alpha1.Tenant{} }}

	GitRepo = Kind{Name: "GitRepo", Plural: "gitrepos", New: func() v1alpha1.Object { return &v1alpha1.GitRepo{} }}

	TenantResource       = Kind{Name: "TenantResource", Plural: "tenantresources", Namespaced: true, New: func() v1alpha1.Object { return &v1alpha1.TenantResource{} }}
	GlobalTenantResource = Kind{Name: "GlobalTenantResource", Plural: "globaltenantresources", New: func() v1alpha1.Object { return &v1alpha1.GlobalTenantResource{} }}
	Bundle               = Kind{Name: "Bundle", Plural: "bundles", New: func() v1alpha1.Object { return &v1alpha1.Bundle{} }}

	Synapse       = Kind{Name: "Synapse", Plural: "synapses", Namespaced: true, New: func() v1alpha1.Object { return &v1alpha1.Synapse{} }}
	Heisenbridge  = Kind{Name: "Heisenbridge", Plural: "heisenbridges", Namespaced: true, New: func() v1alpha1.Object { return &v1alpha1.Heisenbridge{} }}
	MautrixSignal = Kind{Name: "MautrixSignal", Plural: "mautrixsignals", Namespaced: true, New: func() v1alpha1.Object { return &v1alpha1.MautrixSignal{} }}
	Bridge        = Kind{Name: "Bridge", Plural: "bridges", Namespaced: true, New: func() v1alpha1.Object { return &v1alpha1.Bridge{} }}

	Automation    = Kind{Name: "Automation", Plural: "automations", New: func() v1alpha1.Object { return &v1alpha1.Automation{} }}
	AutomationRun = Kind{Name: "AutomationRun", Plural: "automationruns", New: func() v1alpha1.Object { return &v1alpha1.AutomationRun{} }}

	Catalog  = Kind{Name: "Catalog", Plural: "catalogs", New: func() v1alpha1.Object { return &v1alpha1.Catalog{} }}
	Operator = Kind{Name: "Operator", Plural: "operators", New: func() v1alpha1.Object { return &v1alpha1.Operator{} }}

	// BridgeKinds are those whose objects are a v1alpha1.Appservice.
	BridgeKinds = []Kind{Heisenbridge, MautrixSignal, Bridge}

	// Kinds are those of the API.
	Kinds = append([]Kind{Cluster, Tenant, GitRepo, TenantResource, GlobalTenantResource, Bundle, Automation, AutomationRun, Catalog, Operator, Synapse}, BridgeKinds...)

	// TenantReplication is a Tenant, as the workflow that keeps its copies sees it. That reports in status.replication.
	TenantReplication = Kind{Name: "TenantReplication", Plural: Tenant.Plural, New: Tenant.New}
	// Namespace has workflows, but is no object of Pawl's.
	Namespace = Kind{Name: "Namespace", Plural: "namespaces"}
	// Resolution has one workflow, TheResolution, and no object.
	Resolution    = Kind{Name: "Resolution", Plural: "resolutions"}
	TheResolution = Resolution.Ref("", "operators")
)

// TenantTemplates is the plural of that kind.
const TenantTemplates = "tenanttemplates"

// TenantTemplate names the one that applies. It has no runs of its own.
var TenantTemplate = Ref{Kind: "TenantTemplate", Name: v1alpha1.DefaultTenantTemplate}

// Resource returns where the API server serves the kind.
func (k Kind) Resource() schema.GroupVersionResource {
	return v1alpha1.GroupVersion.WithResource(k.Plural)
}

// Ref returns the name of an object of this kind.
func (k Kind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		namespace = ""
	}
	return Ref{Kind: k.Name, Namespace: namespace, Name: name}
}

// FindKind takes a kind as kubectl does: in any case, singular or plural, with or without its group.
func FindKind(word string) (Kind, error) {
	bare := strings.TrimSuffix(strings.ToLower(word), "."+v1alpha1.GroupVersion.Group)
	bare = strings.TrimSuffix(bare, "."+v1alpha1.GroupVersion.Version)
	for _, kind := range slices.Concat(Kinds, []Kind{TenantReplication, Namespace, Resolution}) {
		if bare == strings.ToLower(kind.Name) || bare == kind.Plural {
			return kind, nil
		}
	}
	var known []string
	for _, kind := range Kinds {
		known = append(known, strings.ToLower(kind.Name))
	}
	return Kind{}, fmt.Errorf("unknown kind %q: use one of %s", word, strings.Join(known, ", "))
}
