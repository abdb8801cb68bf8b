package kind

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/settings"
)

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
