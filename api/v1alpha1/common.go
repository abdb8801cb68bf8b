package v1alpha1

// DeletionPolicy says what happens to resources outside Kubernetes when their object is deleted.
// +kubebuilder:validation:Enum=Archive;Delete;Retain
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyArchive DeletionPolicy = "Archive"
	DeletionPolicyDelete  DeletionPolicy = "Delete"
	DeletionPolicyRetain  DeletionPolicy = "Retain"
)

// CreationPolicy says what happens when something of the same name already exists.
// +kubebuilder:validation:Enum=Create;Adopt
type CreationPolicy string

// The creation policies.
const (
	CreationPolicyCreate CreationPolicy = "Create"
	CreationPolicyAdopt  CreationPolicy = "Adopt"
)

// RunSpec holds the spec fields that every kind has.
type RunSpec struct {
	// Suspend stops all work on this object, its teardown included, until it is set to false.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// NamespacedReference names an object in a namespace.
type NamespacedReference struct {
	// Name of the object.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{`
	Name string `json:"name"`

	// Namespace of the object. Defaults to Pawl's system namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// TenantReference names a Tenant.
type TenantReference struct {
	// Name of the Tenant. It is also the first folder of the Vault path.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="must be a Tenant's name, which becomes part of a Vault path: use lower-case letters, digits, '-' and single dots, and begin and end with a letter or digit"
	Name string `json:"name"`
}
