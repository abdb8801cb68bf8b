package object

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
)

// Kind names a kind of object. Its name is also the type of its workflow.
type Kind struct {
	Name       string
	Plural     string
	Namespaced bool
	// Groups are the features that have the kind. It is served if any of them is on.
	Groups group.Set
	// New is nil for a kind whose objects have no runs.
	New func() v1alpha1.Object
}

// Kinds are the kinds of the API that have workflows, in the order of their definitions.
var Kinds []Kind

// The kinds of the API that have workflows.
var (
	Cluster = define[v1alpha1.Cluster]("clusters", clusterScoped, group.Onboarding)
	Tenant  = define[v1alpha1.Tenant]("tenants", clusterScoped, group.Onboarding, group.Replication)
	GitRepo = define[v1alpha1.GitRepo]("gitrepos", clusterScoped, group.Onboarding)

	TenantResource       = define[v1alpha1.TenantResource]("tenantresources", namespaced, group.Replication)
	GlobalTenantResource = define[v1alpha1.GlobalTenantResource](
		"globaltenantresources", clusterScoped, group.Replication)

	Bundle = define[v1alpha1.Bundle]("bundles", clusterScoped, group.Trust)

	Automation    = define[v1alpha1.Automation]("automations", clusterScoped, group.Automations)
	AutomationRun = define[v1alpha1.AutomationRun]("automationruns", clusterScoped, group.Automations)
	Notifier      = define[v1alpha1.Notifier]("notifiers", clusterScoped, group.Automations)

	Catalog  = define[v1alpha1.Catalog]("catalogs", clusterScoped, group.Operators)
	Operator = define[v1alpha1.Operator]("operators", clusterScoped, group.Operators)

	Synapse       = define[v1alpha1.Synapse]("synapses", namespaced, group.Matrix)
	Heisenbridge  = define[v1alpha1.Heisenbridge]("heisenbridges", namespaced, group.Matrix)
	MautrixSignal = define[v1alpha1.MautrixSignal]("mautrixsignals", namespaced, group.Matrix)
	Bridge        = define[v1alpha1.Bridge]("bridges", namespaced, group.Matrix)
)

// BridgeKinds are the kinds whose objects are a v1alpha1.Appservice.
var BridgeKinds = []Kind{Heisenbridge, MautrixSignal, Bridge}

// The workflows that are not the workflow of an API kind.
var (
	// TenantReplication is the workflow that keeps a Tenant's copies. It reports in the Tenant's status.replication.
	TenantReplication = Kind{
		Name: "TenantReplication", Plural: Tenant.Plural, Groups: group.Set{group.Replication}, New: Tenant.New,
	}
	// Namespace is the workflow that syncs the copies in one namespace.
	Namespace = Kind{Name: "Namespace", Plural: "namespaces", Groups: group.Set{group.Replication, group.Trust}}
	// Resolution has one workflow, TheResolution, which resolves all Operators.
	Resolution    = Kind{Name: "Resolution", Plural: "resolutions", Groups: Operator.Groups}
	TheResolution = Resolution.Ref("", "operators")
)

// The kinds of the API that have no workflow.
var (
	TenantTemplate = Kind{Name: "TenantTemplate", Plural: "tenanttemplates", Groups: Tenant.Groups}
	Approval       = Kind{Name: "Approval", Plural: "approvals", Groups: Automation.Groups}

	// TheTenantTemplate is the only TenantTemplate that applies.
	TheTenantTemplate = TenantTemplate.Ref("", v1alpha1.DefaultTenantTemplate)
)

const namespaced, clusterScoped = true, false

func define[T any, P interface {
	*T
	v1alpha1.Object
}](plural string, isNamespaced bool, groups ...group.Name) Kind {
	kind := Kind{
		Name: reflect.TypeFor[T]().Name(), Plural: plural, Namespaced: isNamespaced, Groups: groups,
		New: func() v1alpha1.Object { return P(new(T)) },
	}
	Kinds = append(Kinds, kind)
	return kind
}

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

// RefTo returns the name of obj, which is of this kind.
func (k Kind) RefTo(obj metav1.Object) Ref { return k.Ref(obj.GetNamespace(), obj.GetName()) }

// GroupsOf returns the groups that have a kind, or nil if the kind is not Pawl's.
func GroupsOf(name string) group.Set {
	for _, kinds := range [][]Kind{Kinds, {TenantReplication, Namespace, Resolution, TenantTemplate, Approval}} {
		if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
			return kinds[i].Groups
		}
	}
	return nil
}

// IsServed reports whether one of the groups has the kind.
func IsServed(kind string, groups group.Set) bool { return groups.Has(GroupsOf(kind)...) }

// FindKind looks up a kind as kubectl does: in any case, singular or plural, with or without its group.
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
