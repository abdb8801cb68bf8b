package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bridge is any Matrix application service, described by its image, its namespaces and a template of its config.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=bridges,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 40 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')`,message="metadata.name becomes part of a Service's name: use up to 40 lower-case letters, digits and '-', and begin with a letter"
// +kubebuilder:printcolumn:name="Synapse",type=string,JSONPath=`.spec.synapse.name`
// +kubebuilder:printcolumn:name="Bot",type=string,JSONPath=`.status.botUserID`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Bridge struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec BridgeSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AppserviceStatus `json:"status,omitzero"`
}

// BridgeSpec is the desired state of a Bridge.
// +kubebuilder:validation:XValidation:rule=`has(self.image) && self.image.size() > 0`,message="image is required"
type BridgeSpec struct {
	AppserviceSpec `json:",inline"`
	DataSpec       `json:",inline"`

	// Command replaces the image's entrypoint.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Command []string `json:"command,omitempty"`

	// Args are the arguments of the entrypoint.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Args []string `json:"args,omitempty"`

	// Env is the container's environment.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// RunAsUser is the user and group of the process. Defaults to 1337.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	RunAsUser int64 `json:"runAsUser,omitempty"`

	// Port is where the bridge listens for Synapse.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// ReadinessPath is an HTTP path that answers 200 once the bridge is ready. The default is a TCP probe of the port.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^(/[!-~]*)?$`
	// +optional
	ReadinessPath string `json:"readinessPath,omitempty"`

	// PingUnsupported is for a bridge that predates the appservice ping. An answer of 404 or 405 then counts as
	// success.
	// +optional
	PingUnsupported bool `json:"pingUnsupported,omitempty"`

	// Namespaces are the users, aliases and rooms whose events the bridge gets.
	// +optional
	Namespaces Namespaces `json:"namespaces,omitzero"`

	// RateLimited applies Synapse's rate limits to the bridge's users.
	// +optional
	RateLimited bool `json:"rateLimited,omitempty"`

	// ReceiveEphemeral also sends the bridge typing notices, receipts and presence.
	// +optional
	ReceiveEphemeral bool `json:"receiveEphemeral,omitempty"`

	// Config describes the bridge's config file. Its registration is always at /config/registration.yaml.
	// +optional
	Config *BridgeConfig `json:"config,omitempty"`
}

// Namespaces are the users, aliases and rooms whose events a bridge gets.
type Namespaces struct {
	// Users match user IDs.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Users []Namespace `json:"users,omitempty"`

	// Aliases match room aliases.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Aliases []Namespace `json:"aliases,omitempty"`

	// Rooms match room IDs.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Rooms []Namespace `json:"rooms,omitempty"`
}

// Namespace is a set of Matrix IDs.
type Namespace struct {
	// Regex is a Python regex, matched from the start of an ID. ${serverName} stands for the homeserver's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Regex string `json:"regex"`

	// Exclusive reserves the matching IDs for this bridge.
	// +optional
	Exclusive bool `json:"exclusive,omitempty"`
}

// BridgeConfig describes a bridge's config file.
// +kubebuilder:validation:XValidation:rule=`has(self.template) ? !has(self.configMap) : has(self.configMap) || has(self.secret)`,message="set exactly one of template and configMap, or name a secret that holds the template"
type BridgeConfig struct {
	// FileName is the file's name in /config, and its key in configMap. Defaults to config.yaml.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:XValidation:rule=`self != 'registration.yaml'`,message="Pawl writes registration.yaml itself: choose another name"
	// +optional
	FileName string `json:"fileName,omitempty"`

	// Template is the file's text, in which placeholders such as ${asToken} and ${homeserverURL} are filled in.
	// +kubebuilder:validation:MaxLength=131072
	// +optional
	Template string `json:"template,omitempty"`

	// ConfigMap holds the template under the key fileName. Set either this or template.
	// +optional
	ConfigMap *LocalReference `json:"configMap,omitempty"`

	// Secret holds the values of the placeholders ${secret.KEY}. Without template and configMap, it also holds the
	// template, under the key fileName.
	// +optional
	Secret *LocalReference `json:"secret,omitempty"`
}

// BridgeList is a list of Bridges.
// +kubebuilder:object:root=true
type BridgeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bridge `json:"items"`
}

// GetRunSpec implements Object.
func (b *Bridge) GetRunSpec() RunSpec { return b.Spec.RunSpec }

// GetRunStatus implements Object.
func (b *Bridge) GetRunStatus() *RunStatus { return &b.Status.RunStatus }

// GetAppserviceSpec implements Appservice.
func (b *Bridge) GetAppserviceSpec() AppserviceSpec { return b.Spec.AppserviceSpec }

// GetAppserviceStatus implements Appservice.
func (b *Bridge) GetAppserviceStatus() *AppserviceStatus { return &b.Status }

func init() { register(&Bridge{}, &BridgeList{}) }
