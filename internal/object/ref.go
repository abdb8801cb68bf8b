// Package object names Pawl's objects, and reads what their metadata asks for.
package object

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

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

// Ref names a Kubernetes object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ParseRef reads KIND/NAME. The namespace counts only for a namespaced kind.
func ParseRef(text, namespace string) (Ref, error) {
	word, name, _ := strings.Cut(text, "/")
	if name == "" {
		return Ref{}, fmt.Errorf("%q does not name an object: write KIND/NAME, as in cluster/c-prod", text)
	}
	kind, err := FindKind(word)
	if err != nil {
		return Ref{}, err
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Ref{}, fmt.Errorf("%q cannot be the name of a %s: names hold lower-case letters, digits, '-' and '.'", name, kind.Name)
	}
	if err := CheckNamespace(namespace); kind.Namespaced && err != nil {
		return Ref{}, err
	}
	return kind.Ref(namespace, name), nil
}

// CheckNamespace returns an error if no namespace can have the name.
func CheckNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot be a namespace: names hold lower-case letters, digits and '-'", name)
	}
	return nil
}

// ID returns "<kind>/[<namespace>/]<name>" in lower case. It is the ID of the object's workflow.
func (r Ref) ID() string { return path.Join(strings.ToLower(r.Kind), r.Namespace, r.Name) }

// String names the object in a sentence, as in "Secret pawl-system/gitea".
func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// Arguments names the object on a command line of pawl or kubectl.
func (r Ref) Arguments() string {
	arguments := strings.ToLower(r.Whole().Kind) + "/" + r.Name
	if r.Namespace != "" {
		arguments += " -n " + r.Namespace
	}
	return arguments
}

// Whole returns the object that a run is for. That is r itself, unless the run does only a part of the object's work.
func (r Ref) Whole() Ref {
	if r.Kind == TenantReplication.Name {
		r.Kind = Tenant.Name
	}
	return r
}

// StatusOf returns where the run that r names reports.
func (r Ref) StatusOf(obj v1alpha1.Object) *v1alpha1.RunStatus {
	if r != r.Whole() {
		return &obj.(*v1alpha1.Tenant).Status.Replication
	}
	return obj.GetRunStatus()
}

// ParseID is the reverse of Ref.ID, for Pawl's own kinds.
func ParseID(id string) (Ref, error) {
	if parts := strings.Split(id, "/"); len(parts) == 3 {
		return ParseRef(parts[0]+"/"+parts[2], parts[1])
	}
	return ParseRef(id, "")
}
