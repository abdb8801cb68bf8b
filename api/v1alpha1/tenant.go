package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tenant is a team or customer that owns Clusters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="metadata.name becomes part of Vault paths and labels: shorten it to 63 characters"
// +kubebuilder:printcolumn:name="Display name",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the Tenant should be.
	// +optional
	Spec TenantSpec `json:"spec,omitzero"`

	// Status is what Pawl last saw.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TenantStatus `json:"status,omitzero"`
}

// TenantSpec is what a Tenant should be.
type TenantSpec struct {
	RunSpec `json:",inline"`

	// DisplayName is a name for people. It may change freely.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	DisplayName string `json:"displayName,omitempty"`
}

// TenantStatus is what Pawl last saw of a Tenant.
type TenantStatus struct {
	RunStatus `json:",inline"`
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
