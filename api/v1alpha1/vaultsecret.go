package v1alpha1

// AnnotationShared set to "true" on a Secret lets every Tenant name the Secret in fromSecret and valueFrom, even if
// Pawl made it for no Tenant or could use it as a credential.
const AnnotationShared = "pawl.dev/shared"

// VaultSecret is an additional secret under the Vault path of a Cluster or a Tenant. Other writers' keys are kept.
// +kubebuilder:validation:XValidation:rule=`has(self.generate) || has(self.fromSecret)`,message="set generate, fromSecret or both"
type VaultSecret struct {
	// Path of the secret, relative to its owner's. A Tenant's secret cannot use '/': subfolders belong to its Clusters.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Path string `json:"path"`

	// Generate names the keys that are generated once, each with its type.
	// +kubebuilder:validation:MaxProperties=20
	// +optional
	Generate map[string]GeneratedType `json:"generate,omitempty"`

	// FromSecret copies keys from a Kubernetes Secret, and keeps them in sync.
	// +optional
	FromSecret *VaultSecretSource `json:"fromSecret,omitempty"`
}

// GeneratedType is a kind of value that Pawl can generate. An SSHKey also gives the key <name>.pub.
// +kubebuilder:validation:Enum=Password;Token;SSHKey
type GeneratedType string

// The kinds of generated value.
const (
	GeneratedPassword GeneratedType = "Password"
	GeneratedToken    GeneratedType = "Token"
	GeneratedSSHKey   GeneratedType = "SSHKey"
)

// VaultSecretSource names keys of a Kubernetes Secret.
type VaultSecretSource struct {
	NamespacedReference `json:",inline"`

	// Keys to take. Defaults to all of them.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Keys []string `json:"keys,omitempty"`
}
