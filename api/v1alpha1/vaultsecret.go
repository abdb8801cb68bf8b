package v1alpha1

// AnnotationShared set to "true" on a Secret lets every Tenant name the Secret in fromSecret and valueFrom, even if
// Pawl made it for no Tenant or could use it as a credential.
const AnnotationShared = "pawl.dev/shared"

// AnnotationRotateSecrets holds the requests of `pawl rotate --secret`, on the object that keeps the secrets.
const AnnotationRotateSecrets = "pawl.dev/rotate-secrets"

// VaultSecret is an additional secret under the Vault path of a Cluster or a Tenant. Other writers' keys are kept.
// +kubebuilder:validation:XValidation:rule=`has(self.generate) || has(self.fromSecret)`,message="set generate, fromSecret or both"
// +kubebuilder:validation:XValidation:rule=`!has(self.rotateEvery) || has(self.generate)`,message="rotateEvery goes with generate"
type VaultSecret struct {
	// Path of the secret, relative to its owner's. A Tenant's secret cannot use '/': subfolders belong to its Clusters.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Path string `json:"path"`

	// Generate names the keys that are generated, each with its type. Only a rotation replaces their values.
	// +kubebuilder:validation:MaxProperties=20
	// +optional
	Generate map[string]GeneratedType `json:"generate,omitempty"`

	// RotateEvery replaces the generated values this often, as in 30d. The value before stays in <key>.previous.
	// +optional
	RotateEvery RotationPeriod `json:"rotateEvery,omitempty"`

	// FromSecret copies keys from a Kubernetes Secret, and keeps them in sync.
	// +optional
	FromSecret *VaultSecretSource `json:"fromSecret,omitempty"`
}

// RotationPeriod is a time of at least a minute, such as 30d, 720h or 1h30m.
// +kubebuilder:validation:MaxLength=18
// +kubebuilder:validation:XValidation:rule=`self.matches('^[1-9][0-9]{0,3}d$') || self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1m')`,message="must be a time of at least 1m, such as 30d, 720h or 1h30m"
type RotationPeriod string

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
