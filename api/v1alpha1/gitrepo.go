package v1alpha1

// RepoType says whether Pawl manages a repo.
// +kubebuilder:validation:Enum=auto;unmanaged
type RepoType string

// The repo types.
const (
	RepoTypeAuto      RepoType = "auto"
	RepoTypeUnmanaged RepoType = "unmanaged"
)

// GitRepoTemplate describes a private repo on a git host.
// +kubebuilder:validation:XValidation:rule=`(has(self.repoType) && self.repoType == 'unmanaged') || (has(self.apiSecretRef) && has(self.path) && has(self.repoName))`,message="a managed repo needs apiSecretRef, path and repoName: add what is missing, or set repoType to unmanaged"
type GitRepoTemplate struct {
	// APISecretRef names the Secret that holds the git host's endpoint, token and type.
	// +optional
	APISecretRef *NamespacedReference `json:"apiSecretRef,omitempty"`

	// Path is the organisation, group or user that holds the repo.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$')`,message="must name an organisation, group or user on the git host: use letters, digits, '_', '-' and '.', with '/' only between groups"
	// +optional
	Path string `json:"path,omitempty"`

	// RepoName is the name of the repo.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[A-Za-z0-9_.-]+$') && !self.contains('..') && self != '.' && !self.endsWith('.git')`,message="is not a valid repo name: use only letters, digits, '_', '-' and single dots, and leave out the ending .git"
	// +optional
	RepoName string `json:"repoName,omitempty"`

	// RepoType is auto (the default), or unmanaged for a repo that Pawl never touches.
	// +optional
	RepoType RepoType `json:"repoType,omitempty"`

	// DisplayName becomes the repo's description. Defaults to the owner's displayName.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// DeletionPolicy overrides the owner's for this repo.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy overrides the owner's for this repo.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// Managed reports whether the template asks for a repo that Pawl looks after. A nil template does not.
func (t *GitRepoTemplate) Managed() bool {
	return t != nil && t.RepoType != RepoTypeUnmanaged
}
