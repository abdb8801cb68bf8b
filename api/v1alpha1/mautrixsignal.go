package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MautrixSignal is a bridge between a Synapse and Signal.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=mautrixsignals,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 40 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')`,message="metadata.name becomes part of a Service's name: use up to 40 lower-case letters, digits and '-', and begin with a letter"
// +kubebuilder:printcolumn:name="Synapse",type=string,JSONPath=`.spec.synapse.name`
// +kubebuilder:printcolumn:name="Bot",type=string,JSONPath=`.status.botUserID`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type MautrixSignal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec MautrixSignalSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AppserviceStatus `json:"status,omitzero"`
}

// MautrixSignalSpec is the desired state of a MautrixSignal.
// +kubebuilder:validation:XValidation:rule=`has(self.existingClaim) ? has(oldSelf.existingClaim) && self.existingClaim == oldSelf.existingClaim : !has(oldSelf.existingClaim)`,message="existingClaim cannot change, because the volume holds the Signal logins: delete the bridge, and apply it again"
// +kubebuilder:validation:XValidation:rule=`!(has(self.configMap) && has(self.secret))`,message="set configMap or secret, not both"
type MautrixSignalSpec struct {
	AppserviceSpec `json:",inline"`
	DataSpec       `json:",inline"`

	// ExistingClaim names a PersistentVolumeClaim to reuse. It needs creationPolicy Adopt, and cannot change.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	ExistingClaim string `json:"existingClaim,omitempty"`

	// ConfigMap holds your own config under the key config.yaml. Pawl sets the addresses and the tokens in a copy.
	// +optional
	ConfigMap *LocalReference `json:"configMap,omitempty"`

	// Secret holds config.yaml in place of configMap.
	// +optional
	Secret *LocalReference `json:"secret,omitempty"`

	// UserPrefix is the prefix of the Matrix users that represent Signal users.
	// +optional
	UserPrefix UserPrefix `json:"userPrefix,omitempty"`

	// Admins may administer the bridge. Every user of the homeserver may use it, unless your config says otherwise.
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	Admins []UserID `json:"admins,omitempty"`
}

// MautrixSignalList is a list of MautrixSignals.
// +kubebuilder:object:root=true
type MautrixSignalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MautrixSignal `json:"items"`
}

// GetRunSpec implements Object.
func (m *MautrixSignal) GetRunSpec() RunSpec { return m.Spec.RunSpec }

// GetRunStatus implements Object.
func (m *MautrixSignal) GetRunStatus() *RunStatus { return &m.Status.RunStatus }

// GetAppserviceSpec implements Appservice.
func (m *MautrixSignal) GetAppserviceSpec() AppserviceSpec { return m.Spec.AppserviceSpec }

// GetAppserviceStatus implements Appservice.
func (m *MautrixSignal) GetAppserviceStatus() *AppserviceStatus { return &m.Status }

func init() { register(&MautrixSignal{}, &MautrixSignalList{}) }
