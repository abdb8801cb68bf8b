package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitRepo is a private repo that belongs to no Cluster or Tenant.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=gitrepos,scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.gitHostType`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GitRepo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	// +kubebuilder:validation:XValidation:rule=`(has(self.repoType) && self.repoType == 'unmanaged') || (has(self.apiSecretRef) && has(self.path) && has(self.repoName))`,message="a managed repo needs apiSecretRef, path and repoName: add what is missing, or set repoType to unmanaged"
	Spec GitRepoSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status GitRepoStatus `json:"status,omitzero"`
}

// GitRepoSpec is the desired state of a repo.
type GitRepoSpec struct {
	RunSpec         `json:",inline"`
	GitRepoTemplate `json:",inline"`

	// TenantRef makes `pawl runs --tenant` list this repo's runs. The Tenant need not exist.
	// +optional
	TenantRef *TenantReference `json:"tenantRef,omitempty"`
}

// GitRepoStatus is the observed state of a repo.
type GitRepoStatus struct {
	RunStatus  `json:",inline"`
	RepoStatus `json:",inline"`

	// URL is the repo's SSH URL.
	// +optional
	URL string `json:"url,omitempty"`

	// HostKeys are the SSH host keys for that URL.
	// +optional
	HostKeys string `json:"hostKeys,omitempty"`
}

// GitRepoList is a list of GitRepos.
// +kubebuilder:object:root=true
type GitRepoList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GitRepo `json:"items"`
}

// GetRunSpec implements Object.
func (r *GitRepo) GetRunSpec() RunSpec { return r.Spec.RunSpec }

// GetRunStatus implements Object.
func (r *GitRepo) GetRunStatus() *RunStatus { return &r.Status.RunStatus }

func init() { register(&GitRepo{}, &GitRepoList{}) }
