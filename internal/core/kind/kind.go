// Package kind is what the trigger, the loop and the planner need to know about a kind. It names no kind itself.
package kind

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

// Kind is all that is particular to a kind, beside its steps.
type Kind struct {
	object.Kind

	// Inputs says what an object's steps depend on. Whatever it reads through the view is a dependency: after a change
	// there, Inputs is called again. It is nil for a kind that has no runs, and that other kinds only read.
	Inputs func(v1alpha1.Object, *View) Inputs

	// Everything below is optional.

	// Owns lists the kinds that its steps make or wait for, beyond Secrets and ConfigMaps in the system namespace.
	Owns []Resource
	// Reads lists the kinds to watch from the start, and where. Inputs may read any other kind too, which is then
	// watched in all namespaces.
	Reads []Resource
	// Indexes let other kinds look up objects of this one.
	Indexes []*Index
	// Records are ConfigMaps that its workflows share, and that belong to no one object.
	Records *RecordSet

	// Tenant names the Tenant under which `pawl runs --tenant` finds an object's runs.
	Tenant func(v1alpha1.Object, *View) string
	// Expiries says when an object's credentials must end, even while it is on hold.
	Expiries func(v1alpha1.Object) []Deadline
	// HasRecord reports whether the status shows work that is always noted in the record. That reveals a lost record.
	HasRecord func(v1alpha1.Object) bool
	// Controller names the object for which Pawl has created this one. The teardown limit counts the objects of one
	// controller together, and confirming the controller confirms them all.
	Controller func(v1alpha1.Object) object.Ref

	// PlannedByExtension is set if a plan does not walk the kind's workflow, because an extension speaks for it.
	PlannedByExtension bool
	// PlannedSerially is set if a plan must walk the kind's objects one at a time.
	PlannedSerially bool
}

// Inputs are what one object's run depends on, beyond its own spec and annotations.
type Inputs struct {
	// Settings are the values of the settings that its steps obey.
	Settings []string
	// Parts go into the fingerprint, in order. A run starts when one of them changes.
	Parts []Part
	// Deadlines start a run although nothing has changed.
	Deadlines []Deadline
	// Watched adds to status.watched, from a record.
	Watched []v1alpha1.WatchedObject
	// Resync, if set, overrides the resync period of the settings.
	Resync *time.Duration
	// Patience postpones the run for up to this long, because an input is expected at any moment.
	Patience time.Duration
	// Serving is set for a deleted object that goes on with its usual work, as its teardown cannot start yet.
	Serving bool

	// Inherited is all that templates decide about the object. A plan shows how it changes.
	Inherited map[string]any
	// Indirect, if set, tells a plan about inputs that are too costly for the fingerprint, and that the trigger follows
	// in an extension. It says why a change to another object wakes this object, or returns "".
	Indirect func(changed object.Ref, before, after metav1.Object) string
}

// Part is the hash of one input.
type Part struct {
	Hash string
	// Reason says why a run starts if the hash differs, as in "Secret pawl-system/git is gone".
	Reason string
	// Because is what a plan says in that case. If it is empty, the plan names the object that was read.
	Because string
	// Batched waits a moment for more changes of the same part.
	Batched bool
}

// Deadline is when an object needs a run even though nothing has changed.
type Deadline struct {
	At     time.Time
	Reason string
}

// Add appends a part.
func (i *Inputs) Add(reason string, values ...string) {
	i.Parts = append(i.Parts, Part{Hash: text.Hash(values...), Reason: reason})
}

// Read appends a part for each object, which changes with the object's resource version.
func (i *Inputs) Read(view *View, refs ...object.Ref) {
	for _, ref := range refs {
		var version string
		if obj := view.Get(ref); obj != nil {
			version = obj.GetResourceVersion()
		}
		i.Parts = append(i.Parts, PartOf(ref, version, ""))
	}
}

// PartOf returns the part for as much of an object as matters. The version is "" if the object does not exist.
// The reason of the part ends in whatHappened, or by default in "was created or changed".
func PartOf(ref object.Ref, version, whatHappened string) Part {
	if version == "" {
		whatHappened = "is gone"
	}
	reason := ref.String() + " " + cmp.Or(whatHappened, "was created or changed")
	return Part{Hash: text.Hash(ref.ID(), version), Reason: reason}
}

// WithView lets a function of a kind's own type be its Inputs or its Tenant.
func WithView[T v1alpha1.Object, R any](f func(T, *View) R) func(v1alpha1.Object, *View) R {
	return func(obj v1alpha1.Object, view *View) R { return f(obj.(T), view) }
}

// Typed is WithView for the fields that take no view.
func Typed[T v1alpha1.Object, R any](f func(T) R) func(v1alpha1.Object) R {
	return func(obj v1alpha1.Object) R { return f(obj.(T)) }
}

// Resource is a kind of Kubernetes object that the trigger watches. Its rights in deploy/chart/files/rights.yaml must
// allow that.
type Resource struct {
	// Kind is the name of the kind. In Kind.Owns, it must be spelled as status.watched spells it.
	Kind string
	schema.GroupVersionResource
	// Namespaces limits the watch. RBAC cannot tell the right to list a Secret's metadata from the right to read it.
	Namespaces func(settings.Settings) []string
	// Optional is set for a kind that may not be installed. It is watched only while a status lists an object of it.
	Optional bool
	// Ephemeral is set if a deletion is progress, and not someone undoing Pawl's work.
	Ephemeral bool
}

// The resources that several features use.
var (
	Secrets             = ResourceOf("Secret", corev1.SchemeGroupVersion, "secrets")
	ConfigMaps          = ResourceOf("ConfigMap", corev1.SchemeGroupVersion, "configmaps")
	Namespaces          = ResourceOf("Namespace", corev1.SchemeGroupVersion, "namespaces")
	ServiceAccounts     = ResourceOf("ServiceAccount", corev1.SchemeGroupVersion, "serviceaccounts")
	ClusterRoles        = ResourceOf("ClusterRole", rbacv1.SchemeGroupVersion, "clusterroles")
	ClusterRoleBindings = ResourceOf("ClusterRoleBinding", rbacv1.SchemeGroupVersion, "clusterrolebindings")

	CRDs = ResourceOf("CustomResourceDefinition", apiextensionsv1.SchemeGroupVersion, "customresourcedefinitions")

	// Workloads are the kinds that it takes to run a program.
	Workloads = []Resource{
		ServiceAccounts, Secrets, ConfigMaps,
		ResourceOf("Service", corev1.SchemeGroupVersion, "services"),
		ResourceOf("PersistentVolumeClaim", corev1.SchemeGroupVersion, "persistentvolumeclaims"),
		ResourceOf("Deployment", appsv1.SchemeGroupVersion, "deployments"),
		ResourceOf("RoleBinding", rbacv1.SchemeGroupVersion, "rolebindings"),
		{Kind: "Pod", GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Ephemeral: true},
	}
)

// ResourceOf returns a resource that is watched in all namespaces.
func ResourceOf(kind string, version schema.GroupVersion, plural string) Resource {
	return Resource{Kind: kind, GroupVersionResource: version.WithResource(plural)}
}

// GroupKind returns the kind under which a View has the objects of a resource in Kind.Reads.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// In limits the resource to some namespaces.
func (r Resource) In(namespaces func(settings.Settings) []string) Resource {
	r.Namespaces = namespaces
	return r
}

// InSystemNamespace limits the resource to Pawl's own namespace.
func (r Resource) InSystemNamespace() Resource {
	return r.In(func(s settings.Settings) []string { return []string{s.SystemNamespace} })
}

// IfInstalled marks the resource as optional.
func (r Resource) IfInstalled() Resource {
	r.Optional = true
	return r
}
