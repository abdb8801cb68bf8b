package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DefaultTenantTemplate is the name of the only TenantTemplate that applies.
const DefaultTenantTemplate = "default"

// TenantTemplate holds defaults for every Tenant. They are applied at run time, and never written to a Tenant.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:validation:XValidation:rule=`self.metadata.name == 'default'`,message="only the TenantTemplate named default applies: give it that name"
type TenantTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec fills the fields that a Tenant leaves empty.
	// +optional
	Spec TenantSettings `json:"spec,omitzero"`
}

// TenantTemplateList is a list of TenantTemplates.
// +kubebuilder:object:root=true
type TenantTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantTemplate `json:"items"`
}

func init() { register(&TenantTemplate{}, &TenantTemplateList{}) }
