package v1alpha1

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Tenant is a team or customer that owns Clusters and namespaces.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="metadata.name becomes part of Vault paths and labels: shorten it to 63 characters"
// +kubebuilder:printcolumn:name="Display name",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	// +optional
	Spec TenantSpec `json:"spec,omitzero"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TenantStatus `json:"status,omitzero"`
}

// TenantSpec is the desired state of a Tenant.
type TenantSpec struct {
	RunSpec        `json:",inline"`
	TenantSettings `json:",inline"`
}

// TenantSettings are the fields of a Tenant that the TenantTemplate can fill.
type TenantSettings struct {
	ReplicationSpec `json:",inline"`

	// DisplayName is a human-readable name. It may change freely.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// GitRepoTemplate describes the Tenant's optional repo, which gets common.yml and a file for each Cluster.
	// +optional
	GitRepoTemplate *GitRepoTemplate `json:"gitRepoTemplate,omitempty"`

	// GitRepoURL is the URL of a repo that Pawl does not manage. It is copied to the status,
	// unless gitRepoTemplate asks for a managed repo.
	// +optional
	GitRepoURL RepoURL `json:"gitRepoURL,omitempty"`

	// GitRepoRevision is the ref of the Tenant's repo to compile. Empty means HEAD.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	GitRepoRevision string `json:"gitRepoRevision,omitempty"`

	// GlobalGitRepoURL is the repo with all Tenants' configuration. Defaults to Pawl's --default-global-git-repo-url.
	// +optional
	GlobalGitRepoURL RepoURL `json:"globalGitRepoURL,omitempty"`

	// GlobalGitRepoRevision is the ref of the global repo. Empty means HEAD.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	GlobalGitRepoRevision string `json:"globalGitRepoRevision,omitempty"`

	// ClusterTemplate fills the fields that the Tenant's Clusters leave empty. Each string is a Go template
	// whose root is the Cluster, as in {{ .Name }} or {{ .Tenant.Spec.DisplayName }}.
	// +optional
	ClusterTemplate *ClusterSettings `json:"clusterTemplate,omitempty"`

	// CompilePipeline sets up CI in the Tenant's repo, to compile the catalogs of its Clusters.
	// +optional
	CompilePipeline *CompilePipeline `json:"compilePipeline,omitempty"`

	// Secrets are stored in Vault, under <tenant>/.
	// +listType=map
	// +listMapKey=path
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Secrets []VaultSecret `json:"secrets,omitempty"`

	// Owners may add namespaces to the Tenant, and have their roles in each of them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Owners []Owner `json:"owners,omitempty"`

	// AdditionalRoleBindings are made in each of the Tenant's namespaces.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	AdditionalRoleBindings []AdditionalRoleBinding `json:"additionalRoleBindings,omitempty"`

	// DeletionPolicy says what deleting this Tenant does to its repo and its secrets in Vault: Archive (the default),
	// Delete or Retain. Its copies are deleted unless the policy is Retain. Its namespaces always stay.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy says what happens when something of the same name already exists:
	// Create (the default) reports a conflict, and Adopt takes it over.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// CompilePipeline describes the CI pipeline of a Tenant's repo.
type CompilePipeline struct {
	// Enabled adds the pipeline's files and variables to the repo. Turning it off removes them.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// PipelineFiles are created if they are absent, and updated until someone else edits them.
	// +kubebuilder:validation:MaxProperties=50
	// +optional
	PipelineFiles map[string]string `json:"pipelineFiles,omitempty"`
}

// Owner is a user, group or ServiceAccount that owns a Tenant.
// +kubebuilder:validation:XValidation:rule=`self.kind != 'ServiceAccount' || self.name.matches('^system:serviceaccount:[^:]+:[^:]+$')`,message="a ServiceAccount is named system:serviceaccount:NAMESPACE:NAME"
type Owner struct {
	// Kind of the owner.
	// +kubebuilder:validation:Enum=User;Group;ServiceAccount
	Kind string `json:"kind"`

	// Name of the owner. For a ServiceAccount, write system:serviceaccount:NAMESPACE:NAME.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name"`

	// ClusterRoles are bound for the owner in each namespace. Defaults to admin; an empty list binds none.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +optional
	ClusterRoles []RoleName `json:"clusterRoles,omitzero"`

	// ExtraMetadata is added to those bindings.
	ExtraMetadata `json:",inline"`
}

// AdditionalRoleBinding gives subjects a ClusterRole in each of a Tenant's namespaces.
type AdditionalRoleBinding struct {
	// ClusterRoleName names the role.
	ClusterRoleName RoleName `json:"clusterRoleName"`

	// Subjects get the role. A ServiceAccount with no namespace is looked up in each target namespace.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Subjects []rbacv1.Subject `json:"subjects"`

	// ExtraMetadata is added to the bindings.
	ExtraMetadata `json:",inline"`
}

// TenantStatus is the observed state of a Tenant.
type TenantStatus struct {
	RunStatus         `json:",inline"`
	ReplicationStatus `json:",inline"`

	RepoStatus `json:",inline"`

	// GitRepoURL is the SSH URL of the Tenant's repo.
	// +optional
	GitRepoURL string `json:"gitRepoURL,omitempty"`

	// GitHostKeys are the SSH host keys for gitRepoURL.
	// +optional
	GitHostKeys string `json:"gitHostKeys,omitempty"`

	// ServiceAccountRef names the Tenant's ServiceAccount, and the Secret of the same name that holds its token.
	// +optional
	ServiceAccountRef *NamespacedReference `json:"serviceAccountRef,omitempty"`

	// Clusters is how many Clusters it has.
	// +optional
	Clusters *int32 `json:"clusters,omitempty"`

	// CompilePipeline is set while the compile pipeline is enabled.
	// +optional
	CompilePipeline *CompilePipelineStatus `json:"compilePipeline,omitempty"`

	// Effective holds the fields that other tools read, with the template and defaults applied.
	// +optional
	Effective *EffectiveTenant `json:"effective,omitempty"`

	// Replication is the status of the workflow that syncs the Tenant's copies. The Tenant's conditions include it.
	// +optional
	Replication RunStatus `json:"replication,omitzero"`
}

// CompilePipelineStatus describes a compile pipeline.
type CompilePipelineStatus struct {
	// Clusters names the Clusters that the pipeline compiles, in order.
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// EffectiveTenant holds fields of a Tenant's spec, with the template and defaults applied.
type EffectiveTenant struct {
	// DisplayName is the human-readable name.
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// GitRepoRevision is the ref of the Tenant's repo. Empty means HEAD.
	// +optional
	GitRepoRevision string `json:"gitRepoRevision,omitempty"`

	// GlobalGitRepoURL is the repo with the configuration of all Tenants.
	// +optional
	GlobalGitRepoURL string `json:"globalGitRepoURL,omitempty"`

	// GlobalGitRepoRevision is the ref of the global repo. Empty means HEAD.
	// +optional
	GlobalGitRepoRevision string `json:"globalGitRepoRevision,omitempty"`
}

// TenantList is a list of Tenants.
// +kubebuilder:object:root=true
type TenantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tenant `json:"items"`
}

// GetRunSpec implements Object.
func (t *Tenant) GetRunSpec() RunSpec { return t.Spec.RunSpec }

// GetRunStatus implements Object.
func (t *Tenant) GetRunStatus() *RunStatus { return &t.Status.RunStatus }

// GetReplicationStatus implements Replicator.
func (t *Tenant) GetReplicationStatus() *ReplicationStatus { return &t.Status.ReplicationStatus }

func init() { register(&Tenant{}, &TenantList{}) }
