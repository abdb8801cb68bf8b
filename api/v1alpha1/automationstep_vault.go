package v1alpha1

// VaultSecretStep manages a secret in Vault. Other writers' keys are kept.
// +kubebuilder:validation:XValidation:rule=`has(self.generate) || has(self.data)`,message="set generate, data or both"
// +kubebuilder:validation:XValidation:rule=`!has(self.rotateEvery) || has(self.generate)`,message="rotateEvery goes with generate"
type VaultSecretStep struct {
	// Path of the secret within Pawl's mount.
	Path string `json:"path"`

	// Generate names keys that get a random password. Only a rotation replaces it.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Generate []string `json:"generate,omitempty"`

	// RotateEvery replaces the generated passwords this often, as in 30d. The one before stays in <key>.previous.
	// +optional
	RotateEvery RotationPeriod `json:"rotateEvery,omitempty"`

	// Data are further keys, whose values may be the secrets of other steps.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	Data map[string]string `json:"data,omitempty"`
}
