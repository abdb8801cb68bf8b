package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Heisenbridge is a bridge between a Synapse and IRC networks.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=heisenbridges,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`!has(oldSelf.status) || !has(oldSelf.status.botUserID) || (has(self.spec.userPrefix) ? has(oldSelf.spec.userPrefix) && self.spec.userPrefix == oldSelf.spec.userPrefix : !has(oldSelf.spec.userPrefix))`,message="spec.userPrefix cannot change once the bridge is registered, as Heisenbridge would refuse to start: add a bridge of another name"
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 40 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')`,message="metadata.name becomes part of a Service's name: use up to 40 lower-case letters, digits and '-', and begin with a letter"
// +kubebuilder:printcolumn:name="Synapse",type=string,JSONPath=`.spec.synapse.name`
// +kubebuilder:printcolumn:name="Bot",type=string,JSONPath=`.status.botUserID`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Heisenbridge struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec HeisenbridgeSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AppserviceStatus `json:"status,omitzero"`
}

// HeisenbridgeSpec is the desired state of a Heisenbridge.
// +kubebuilder:validation:XValidation:rule=`!(has(self.configMap) && has(self.secret))`,message="set configMap or secret, not both"
type HeisenbridgeSpec struct {
	AppserviceSpec `json:",inline"`

	// ConfigMap holds your own registration under the key heisenbridge.yaml. Pawl sets the url and tokens in a copy.
	// +optional
	ConfigMap *LocalReference `json:"configMap,omitempty"`

	// Secret holds heisenbridge.yaml in place of configMap.
	// +optional
	Secret *LocalReference `json:"secret,omitempty"`

	// UserPrefix is the prefix of the Matrix users that represent IRC users. It is fixed once the bridge is registered.
	// +optional
	UserPrefix UserPrefix `json:"userPrefix,omitempty"`

	// Owner may configure the bridge. Without one, the first local user who talks to the bot becomes the owner.
	// It is required if people can sign up on the homeserver.
	// +optional
	Owner UserID `json:"owner,omitempty"`

	// VerboseLevel is how much it logs, from 0 to 3.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3
	// +optional
	VerboseLevel int `json:"verboseLevel,omitempty"`

	// CreationPolicy is Create (the default) or Adopt. Adopt first stops synapse-operator's Heisenbridge of this name.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// HeisenbridgeList is a list of Heisenbridges.
// +kubebuilder:object:root=true
type HeisenbridgeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Heisenbridge `json:"items"`
}

// GetRunSpec implements Object.
func (h *Heisenbridge) GetRunSpec() RunSpec { return h.Spec.RunSpec }

// GetRunStatus implements Object.
func (h *Heisenbridge) GetRunStatus() *RunStatus { return &h.Status.RunStatus }

// GetAppserviceSpec implements Appservice.
func (h *Heisenbridge) GetAppserviceSpec() AppserviceSpec { return h.Spec.AppserviceSpec }

// GetAppserviceStatus implements Appservice.
func (h *Heisenbridge) GetAppserviceStatus() *AppserviceStatus { return &h.Status }

func init() { register(&Heisenbridge{}, &HeisenbridgeList{}) }
