package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TenantResource keeps objects in all namespaces of its Tenant. Pawl writes them with a ServiceAccount's rights.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Copies",type=integer,JSONPath=`.status.copies`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type TenantResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the Tenant's namespaces should have.
	Spec TenantResourceSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TenantResourceStatus `json:"status,omitzero"`
}

// TenantResourceSpec is what the namespaces of a TenantResource's Tenant should have.
type TenantResourceSpec struct {
	RunSpec         `json:",inline"`
	ReplicationSpec `json:",inline"`
	CopyPolicies    `json:",inline"`

	// ServiceAccount reads the sources and writes the copies. It is in this object's namespace. Defaults to "default".
	// +optional
	ServiceAccount *ServiceAccountReference `json:"serviceAccount,omitempty"`
}

// ServiceAccountReference names a ServiceAccount in the namespace of the object that holds the reference.
type ServiceAccountReference struct {
	// Name of the ServiceAccount.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// TenantResourceStatus is the observed state of a TenantResource or a GlobalTenantResource.
type TenantResourceStatus struct {
	RunStatus         `json:",inline"`
	ReplicationStatus `json:",inline"`
}

// TenantResourceList is a list of TenantResources.
// +kubebuilder:object:root=true
type TenantResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantResource `json:"items"`
}

// GetRunSpec implements Object.
func (r *TenantResource) GetRunSpec() RunSpec { return r.Spec.RunSpec }

// GetRunStatus implements Object.
func (r *TenantResource) GetRunStatus() *RunStatus { return &r.Status.RunStatus }

// GetReplicationStatus implements Replicator.
func (r *TenantResource) GetReplicationStatus() *ReplicationStatus {
	return &r.Status.ReplicationStatus
}

func init() { register(&TenantResource{}, &TenantResourceList{}) }
