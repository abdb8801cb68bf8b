// Package object names Pawl's objects, and reads and writes the labels and annotations that steer them.
package object

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
)

// Ref names a Kubernetes object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ParseRef reads KIND/NAME, or an ID as the CLI prints it. The namespace counts only for a namespaced kind.
func ParseRef(text, namespace string) (Ref, error) {
	word, name, _ := strings.Cut(text, "/")
	if name == "" {
		return Ref{}, fmt.Errorf("%q does not name an object: write KIND/NAME, as in cluster/c-prod", text)
	}
	kind, err := FindKind(word)
	if err != nil {
		return Ref{}, err
	}
	if named, rest, isID := strings.Cut(name, "/"); isID && kind.Namespaced {
		namespace, name = named, rest
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Ref{}, fmt.Errorf("%q cannot be the name of a %s: names hold lower-case letters, digits, '-' and '.'",
			name, kind.Name)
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
	arguments := strings.ToLower(r.Parent().Kind) + "/" + r.Name
	if r.Namespace != "" {
		arguments += " -n " + r.Namespace
	}
	return arguments
}

// Parent returns the API object that a workflow is for: the Tenant of a TenantReplication, and otherwise r itself.
func (r Ref) Parent() Ref {
	if r.Kind == TenantReplication.Name {
		r.Kind = Tenant.Name
	}
	return r
}

// WhyNoObject says what to name in place of a ref whose kind has runs, but no API objects.
func (r Ref) WhyNoObject() string {
	if r.Kind == Resolution.Name {
		return r.String() + " is no object, and runs by itself whenever an Operator or a Catalog changes: " +
			"name one of those"
	}
	return r.String() + " is no object of Pawl's: name the Tenant, resource or Bundle whose copies it holds, " +
		"or an AutomationRun that `pawl describe " + r.Arguments() + "` lists"
}

// PartField is the field of its parent's status in which a workflow with a Parent reports.
const PartField = "replication"

// StatusOf returns the part of obj's status in which the workflow r reports.
func (r Ref) StatusOf(obj v1alpha1.Object) *v1alpha1.RunStatus {
	if r != r.Parent() {
		return &obj.(*v1alpha1.Tenant).Status.Replication
	}
	return obj.GetRunStatus()
}

// TenantOf returns the name of a Cluster's Tenant, and "" for any other object. The Cluster may be unstructured.
func TenantOf(obj runtime.Object) (name string) {
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		name = obj.Spec.TenantRef.Name
	case *unstructured.Unstructured:
		if obj.GroupVersionKind().GroupKind() == v1alpha1.GroupVersion.WithKind(Cluster.Name).GroupKind() {
			name, _, _ = unstructured.NestedString(obj.Object, "spec", "tenantRef", "name")
		}
	}
	return name
}

// ParseID is the reverse of Ref.ID, for Pawl's own kinds.
func ParseID(id string) (Ref, error) {
	if parts := strings.Split(id, "/"); len(parts) == 3 {
		return ParseRef(parts[0]+"/"+parts[2], parts[1])
	}
	return ParseRef(id, "")
}

// AccountUser returns the name under which the API server knows a ServiceAccount.
func AccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// Untouched describes an object that has no finalizer, status, record or backup in the trigger's caches.
type Untouched struct {
	// Version is the object's resource version.
	Version string `json:"version,omitempty"`
	// Tenant is TenantOf the object.
	Tenant string `json:"tenant,omitempty"`
}
