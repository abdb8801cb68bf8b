package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cluster is a Kubernetes cluster of a Tenant. Pawl gives it a catalog repo, a ServiceAccount
// whose token is stored in Vault, and a bootstrap token.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.tenantRef.name`
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="metadata.name becomes part of Vault paths and labels: shorten it to 63 characters"
// +kubebuilder:printcolumn:name="Display name",type=string,JSONPath=`.spec.displayName`,priority=1
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.spec.tenantRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reachable",type=boolean,JSONPath=`.status.connection.reachable`,priority=1
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.connection.version`,priority=1
// +kubebuilder:printcolumn:name="Last report",type=date,JSONPath=`.status.lastReport`,priority=1
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.status.gitRepoURL`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec ClusterSpec `json:"spec"`

	// Status is the observed state, and what the cluster's own agent reports.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterSpec is the desired state of a Cluster.
type ClusterSpec struct {
	RunSpec         `json:",inline"`
	ClusterSettings `json:",inline"`

	// TenantRef names the Tenant that owns this Cluster. It cannot change.
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="tenantRef cannot change, because the Cluster's Vault path is under its Tenant's: create a new Cluster for the other Tenant"
	TenantRef TenantReference `json:"tenantRef"`
}

// ClusterSettings are the fields of a Cluster that its Tenant's clusterTemplate can fill.
type ClusterSettings struct {
	// DisplayName is a human-readable name. It may change freely.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// GitRepoTemplate describes the catalog repo. Without it Pawl makes none.
	// +optional
	GitRepoTemplate *GitRepoTemplate `json:"gitRepoTemplate,omitempty"`

	// GitRepoURL is the URL of a catalog repo that Pawl does not manage. It is copied to the status,
	// unless gitRepoTemplate asks for a managed repo.
	// +optional
	GitRepoURL RepoURL `json:"gitRepoURL,omitempty"`

	// GitHostKeys are the SSH host keys for gitRepoURL. They are copied to the status.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	GitHostKeys string `json:"gitHostKeys,omitempty"`

	// TenantGitRepoRevision is the ref of the Tenant's repo to compile. Defaults to the Tenant's gitRepoRevision.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	TenantGitRepoRevision string `json:"tenantGitRepoRevision,omitempty"`

	// GlobalGitRepoRevision is the ref of the global repo to compile. Defaults to the Tenant's globalGitRepoRevision.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	GlobalGitRepoRevision string `json:"globalGitRepoRevision,omitempty"`

	// TokenLifeTime is how long after it was issued the bootstrap token expires, as a Go duration. Defaults to 24h.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`self == '' || self.contains('{{') || (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.matches('[0-9]{7}h') && duration(self) > duration('0s'))`,message="must be a positive duration in h, m or s, such as 30m or 24h (for 7 days write 168h)"
	// +optional
	TokenLifeTime string `json:"tokenLifeTime,omitempty"`

	// Facts describe the cluster, such as its cloud or region, for its agent and other tools to read. There may be
	// 4,096, of 256 KiB in all.
	// +kubebuilder:validation:MaxProperties=4096
	// +kubebuilder:validation:XValidation:rule=`self.map(k, size(k) + size(self[k])).sum() <= 262144`,message="the facts are limited to 256 KiB in all, because the status repeats them"
	// +optional
	Facts map[string]string `json:"facts,omitempty"`

	// EnableCompilePipeline includes the Cluster in its Tenant's compile pipeline.
	// +optional
	EnableCompilePipeline *bool `json:"enableCompilePipeline,omitempty"`

	// Secrets are stored in Vault, under <tenant>/<cluster>/.
	// +listType=map
	// +listMapKey=path
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Secrets []VaultSecret `json:"secrets,omitempty"`

	// DeletionPolicy says what deleting this Cluster does to its repo and to everything under its
	// Vault path: Archive (the default), Delete or Retain.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy says what happens when the repo, Vault secret or ServiceAccount already exists:
	// Create (the default) reports a conflict, and Adopt takes it over.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// ClusterStatus is the observed state of a Cluster, and what its agent reports.
type ClusterStatus struct {
	RunStatus  `json:",inline"`
	RepoStatus `json:",inline"`

	// Effective holds the fields that other tools read, with the templates and defaults applied.
	// +optional
	Effective *EffectiveCluster `json:"effective,omitempty"`

	// GitRepoURL is the SSH URL of the catalog repo.
	// +optional
	GitRepoURL string `json:"gitRepoURL,omitempty"`

	// GitHostKeys are the SSH host keys for gitRepoURL.
	// +optional
	GitHostKeys string `json:"gitHostKeys,omitempty"`

	// ServiceAccountRef names the Cluster's ServiceAccount, and the Secret of the same name that holds its token.
	// +optional
	ServiceAccountRef *NamespacedReference `json:"serviceAccountRef,omitempty"`

	// VaultPath is where Vault holds the ServiceAccount's token, under the key "token".
	// +optional
	VaultPath string `json:"vaultPath,omitempty"`

	// BootstrapToken describes the token with which the cluster's agent is installed.
	// +optional
	BootstrapToken *BootstrapToken `json:"bootstrapToken,omitempty"`

	// Connection says whether the cluster answers. It is set while the Secret <name>-kubeconfig exists.
	// +optional
	Connection *ClusterConnection `json:"connection,omitempty"`

	// LastReport is when the cluster's agent last reported. While its reports change nothing, it moves once an hour.
	// +optional
	LastReport *metav1.Time `json:"lastReport,omitempty"`

	// DeployKey is the public SSH key that the cluster's agent has reported. It becomes the read-only deploy key
	// "steward" of a managed repo.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^[a-z0-9@.-]+ [A-Za-z0-9+/]+=*$`
	// +optional
	DeployKey string `json:"deployKey,omitempty"`

	// Facts are reported by the cluster's agent.
	// +kubebuilder:validation:MaxProperties=256
	// +kubebuilder:validation:XValidation:rule=`self.all(k, size(k) <= 253)`,message="a fact's name is limited to 253 characters"
	// +optional
	Facts map[string]ReportedText `json:"facts,omitempty"`

	// CompileMeta is reported by the catalog compiler.
	// +optional
	CompileMeta *CompileMeta `json:"compileMeta,omitempty"`
}

// ClusterConnection is what Pawl sees of a cluster through its kubeconfig.
type ClusterConnection struct {
	// Reachable is true if the cluster answers, and accepts the kubeconfig.
	Reachable bool `json:"reachable"`

	// Since is when Reachable or UID last changed.
	Since metav1.Time `json:"since"`

	// Message says why the cluster is not reachable.
	// +optional
	Message string `json:"message,omitempty"`

	// Version is that of its API server, as last seen.
	// +optional
	Version string `json:"version,omitempty"`

	// UID is that of its namespace kube-system, as last seen. A cluster that is made anew has another.
	// +optional
	UID string `json:"uid,omitempty"`
}

// EffectiveCluster holds fields of a Cluster's spec, with the templates and defaults applied.
type EffectiveCluster struct {
	// DisplayName is the human-readable name.
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// Facts are spec.facts, merged with the template's.
	// +optional
	Facts map[string]string `json:"facts,omitempty"`

	// TenantGitRepoRevision is the ref of the Tenant's repo. Empty means HEAD.
	// +optional
	TenantGitRepoRevision string `json:"tenantGitRepoRevision,omitempty"`

	// GlobalGitRepoRevision is the ref of the global repo. Empty means HEAD.
	// +optional
	GlobalGitRepoRevision string `json:"globalGitRepoRevision,omitempty"`
}

// BootstrapToken describes a bootstrap token without holding it.
// +kubebuilder:validation:XValidation:rule=`oldSelf.tokenValid || !self.tokenValid || (has(self.rotation) && (!has(oldSelf.rotation) || self.rotation != oldSelf.rotation))`,message="a bootstrap token that was spent cannot become valid again"
type BootstrapToken struct {
	// SecretRef names the Secret that holds the value under the key "token", for as long as it is valid.
	// +optional
	SecretRef *NamespacedReference `json:"secretRef,omitempty"`

	// ValidUntil is when the token expires.
	ValidUntil metav1.Time `json:"validUntil"`

	// TokenValid is false once the token has expired or was spent. The service that redeems it may set it to false.
	TokenValid bool `json:"tokenValid"`

	// Rotation is the rotation request for which this token was issued, if it replaced an earlier token.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Rotation string `json:"rotation,omitempty"`
}

// ReportedText is a value that another program writes into a status.
// +kubebuilder:validation:MaxLength=4096
type ReportedText string

// CompileMeta describes the last compilation of a Cluster's catalog.
type CompileMeta struct {
	// LastCompile is when the catalog was last compiled.
	// +kubebuilder:validation:Format=date-time
	// +optional
	LastCompile string `json:"lastCompile,omitempty"`

	// CommodoreBuildInfo describes the compiler.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	CommodoreBuildInfo map[string]ReportedText `json:"commodoreBuildInfo,omitempty"`

	// Global is the version of the global configuration.
	// +optional
	Global *CompiledVersion `json:"global,omitempty"`

	// Tenant is the version of the Tenant's configuration.
	// +optional
	Tenant *CompiledVersion `json:"tenant,omitempty"`

	// Packages are the versions of the configuration packages, by name.
	// +kubebuilder:validation:MaxProperties=512
	// +optional
	Packages map[string]CompiledVersion `json:"packages,omitempty"`

	// Instances are the versions of the component instances, by name.
	// +kubebuilder:validation:MaxProperties=512
	// +optional
	Instances map[string]CompiledInstance `json:"instances,omitempty"`
}

// CompiledVersion is a git revision that went into a catalog.
type CompiledVersion struct {
	// URL of the repo.
	// +optional
	URL ReportedText `json:"url,omitempty"`

	// GitSHA is the commit.
	// +optional
	GitSHA ReportedText `json:"gitSha,omitempty"`

	// Version is the ref that was asked for.
	// +optional
	Version ReportedText `json:"version,omitempty"`

	// Path is the folder within the repo.
	// +optional
	Path ReportedText `json:"path,omitempty"`
}

// CompiledInstance is an instance of a component that went into a catalog.
type CompiledInstance struct {
	CompiledVersion `json:",inline"`

	// Component is the name of the component.
	// +optional
	Component ReportedText `json:"component,omitempty"`
}

// ClusterList is a list of Clusters.
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}

// GetRunSpec implements Object.
func (c *Cluster) GetRunSpec() RunSpec { return c.Spec.RunSpec }

// GetRunStatus implements Object.
func (c *Cluster) GetRunStatus() *RunStatus { return &c.Status.RunStatus }

func init() { register(&Cluster{}, &ClusterList{}) }
