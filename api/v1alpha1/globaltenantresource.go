package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GlobalTenantResource keeps objects in the namespaces of many Tenants. It is for administrators.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Copies",type=integer,JSONPath=`.status.copies`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GlobalTenantResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the Tenants' namespaces should have.
	Spec GlobalTenantResourceSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TenantResourceStatus `json:"status,omitzero"`
}

// GlobalTenantResourceSpec is what the namespaces of the selected Tenants should have.
type GlobalTenantResourceSpec struct {
	RunSpec         `json:",inline"`
	ReplicationSpec `json:",inline"`
	CopyPolicies    `json:",inline"`

	// TenantSelector picks Tenants by their labels. Without it, all are picked.
	// +optional
	TenantSelector *metav1.LabelSelector `json:"tenantSelector,omitempty"`
}

// GlobalTenantResourceList is a list of GlobalTenantResources.
// +kubebuilder:object:root=true
type GlobalTenantResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GlobalTenantResource `json:"items"`
}

// GetRunSpec implements Object.
func (r *GlobalTenantResource) GetRunSpec() RunSpec { return r.Spec.RunSpec }

// GetRunStatus implements Object.
func (r *GlobalTenantResource) GetRunStatus() *RunStatus { return &r.Status.RunStatus }

// GetReplicationStatus implements Replicator.
func (r *GlobalTenantResource) GetReplicationStatus() *ReplicationStatus {
	return &r.Status.ReplicationStatus
}

func init() { register(&GlobalTenantResource{}, &GlobalTenantResourceList{}) }
