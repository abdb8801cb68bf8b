package v1alpha1

import (
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replicator is a kind that keeps copies in many namespaces.
// +kubebuilder:object:generate=false
type Replicator interface {
	Object
	GetReplicationStatus() *ReplicationStatus
}

// ReplicationSpec says what every namespace of a Tenant gets.
type ReplicationSpec struct {
	// ResyncPeriod is how often all copies are checked even if no change was seen, as a Go duration. 0s means never.
	// Defaults to Pawl's --resync.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.matches('[0-9]{7}h') && (duration(self) == duration('0s') || duration(self) >= duration('1s')))`,message="must be a duration in h, m or s of at least 1s, such as 60s or 1h, or 0s for never"
	// +optional
	ResyncPeriod string `json:"resyncPeriod,omitempty"`

	// AdditionalResources are objects to keep in each namespace.
	// +optional
	AdditionalResources *AdditionalResources `json:"additionalResources,omitempty"`

	// ClusterRoles are roles to bind in each namespace.
	// +optional
	ClusterRoles *ClusterRoles `json:"clusterRoles,omitempty"`
}

// AdditionalResources are objects to keep in each namespace.
type AdditionalResources struct {
	// NamespaceSelector narrows the Tenant's namespaces. Without it, all of them get the objects.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Items are copied as they are. Each is an object, or a string with one or more objects in YAML.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	// +optional
	Items []apiextensionsv1.JSON `json:"items,omitempty"`

	// Templates are items with CEL expressions in ${…}, such as ${tenant.metadata.name} or ${ns.metadata.name}.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	// +optional
	Templates []apiextensionsv1.JSON `json:"templates,omitempty"`

	// CopyFrom names live objects to copy. The copies follow their edits.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +optional
	CopyFrom []CopySource `json:"copyFrom,omitempty"`

	// OnImmutableChange says what happens when an immutable field of a copy must change. Report (the default) leaves
	// the copy as it is, and Recreate deletes and recreates it. A RoleBinding is always recreated. Recreating a copy
	// that can hold data also needs deletionPolicy Delete, or `pawl confirm`.
	// +optional
	OnImmutableChange ImmutableChangePolicy `json:"onImmutableChange,omitempty"`
}

// ImmutableChangePolicy says what happens when a copy cannot be edited to match.
// +kubebuilder:validation:Enum=Report;Recreate
type ImmutableChangePolicy string

// The policies for an immutable field that changes.
const (
	ImmutableChangeReport   ImmutableChangePolicy = "Report"
	ImmutableChangeRecreate ImmutableChangePolicy = "Recreate"
)

// CopySource names live objects of one kind in one namespace.
// +kubebuilder:validation:XValidation:rule=`has(self.name) != has(self.selector)`,message="set either name or selector"
type CopySource struct {
	// APIVersion of the objects. Defaults to v1.
	// +kubebuilder:validation:MaxLength=317
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind of the objects.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind"`

	// Namespace of the objects. Defaults to a TenantResource's namespace, and otherwise to Pawl's system namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of one object. If it goes missing, its copies stay and that is reported.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// Selector picks objects by their labels. When an object stops matching, its copies are pruned.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ClusterRoles are roles to bind in each namespace.
type ClusterRoles struct {
	// NamespaceSelector narrows the Tenant's namespaces. Without it, all of them get the bindings.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Items each become a RoleBinding.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Items []ClusterRoleGrant `json:"items,omitempty"`
}

// ClusterRoleGrant gives subjects a ClusterRole within a namespace.
type ClusterRoleGrant struct {
	// Name of the ClusterRole.
	Name RoleName `json:"name"`

	// Subjects get the role. A ServiceAccount with no namespace is looked up in each target namespace.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Subjects []rbacv1.Subject `json:"subjects"`
}

// RoleName names a ClusterRole.
// +kubebuilder:validation:MaxLength=200
// +kubebuilder:validation:Pattern=`^[^/%]+$`
type RoleName string

// CopyPolicies say how copies are created and deleted.
type CopyPolicies struct {
	// DeletionPolicy says what deleting this object does to its copies: they are deleted unless it is Retain. A copy
	// that can hold data, such as a volume claim, is deleted or pruned only under Delete or after `pawl confirm`.
	// +kubebuilder:validation:XValidation:rule=`self != 'Archive'`,message="copies cannot be archived: use Delete or Retain"
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy says what happens when an object of a copy's name exists: Create (the default) reports a conflict,
	// and Adopt takes it over. An adopted object is never deleted, unless Capsule or trust-manager made it as a copy.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// ReplicationStatus sums up the copies. Its size does not depend on their number.
type ReplicationStatus struct {
	// Namespaces is how many namespaces are matched.
	// +optional
	Namespaces *int32 `json:"namespaces,omitempty"`

	// Copies is how many copies are up to date.
	// +optional
	Copies *int32 `json:"copies,omitempty"`

	// Unmanaged is how many copies are left alone, because someone has annotated them with pawl.dev/managed=false.
	// +optional
	Unmanaged int32 `json:"unmanaged,omitempty"`

	// Failed is how many problems there are.
	// +optional
	Failed int32 `json:"failed,omitempty"`

	// Problems describes the first 10 problems.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []string `json:"problems,omitempty"`

	// Blocked lists the first 10 objects that conflict with a copy. Deleting any of them starts a run.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Blocked []string `json:"blocked,omitempty"`

	// CopiedKinds lists the kinds of which there may be copies.
	// +listType=atomic
	// +optional
	CopiedKinds []string `json:"copiedKinds,omitempty"`

	// CopiesDigest is an opaque hash of the namespaces and copies that this status describes.
	// +optional
	CopiesDigest string `json:"copiesDigest,omitempty"`
}
