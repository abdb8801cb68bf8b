package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Synapse is a Matrix homeserver. Pawl runs it, and registers the bridges that name it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=synapses,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 40 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')`,message="metadata.name becomes part of a Service's name: use up to 40 lower-case letters, digits and '-', and begin with a letter"
// +kubebuilder:validation:XValidation:rule=`!has(self.spec.createNewPostgreSQL) || !self.spec.createNewPostgreSQL || self.metadata.name.size() <= 31`,message="with createNewPostgreSQL, metadata.name becomes part of the database pods' names: shorten it to 31 characters"
// +kubebuilder:printcolumn:name="Server name",type=string,JSONPath=`.status.homeserverConfiguration.serverName`
// +kubebuilder:printcolumn:name="Database",type=string,JSONPath=`.status.database`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Synapse struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec SynapseSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SynapseStatus `json:"status,omitzero"`
}

// SynapseSpec is the desired state of a Synapse.
// +kubebuilder:validation:XValidation:rule=`!(has(self.createNewPostgreSQL) && self.createNewPostgreSQL && has(self.database) && (has(self.database.secretRef) || has(self.database.name)))`,message="createNewPostgreSQL makes a database, and database.secretRef and database.name name one that exists: keep one or the other"
type SynapseSpec struct {
	RunSpec      `json:",inline"`
	WorkloadSpec `json:",inline"`
	DataSpec     `json:",inline"`

	// Homeserver is where homeserver.yaml comes from.
	Homeserver Homeserver `json:"homeserver"`

	// Public is the address at which clients and other homeservers reach this one, and the route to it.
	// +optional
	Public *SynapsePublic `json:"public,omitempty"`

	// Users are accounts that Pawl makes. An account that leaves the list is locked, and never erased.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Users []SynapseUser `json:"users,omitempty"`

	// RegistrationToken makes a token for signing up, in the Secret <name>-registration-token under the key token.
	// +optional
	RegistrationToken *RegistrationToken `json:"registrationToken,omitempty"`

	// CreateNewPostgreSQL creates a database with Crunchy's operator or CloudNativePG, whichever is installed.
	// +optional
	CreateNewPostgreSQL bool `json:"createNewPostgreSQL,omitempty"`

	// Database names an existing PostgreSQL, and confirms a move between databases.
	// +optional
	Database *Database `json:"database,omitempty"`

	// Metrics adds a listener for Prometheus, and a PodMonitor if the cluster has that kind. Write {} to turn it on.
	// +optional
	Metrics *SynapseMetrics `json:"metrics,omitempty"`

	// IsOpenshift fits the pods of this Synapse and its bridges to OpenShift's security context constraints.
	// +optional
	IsOpenshift bool `json:"isOpenshift,omitempty"`
}

// Homeserver is where homeserver.yaml comes from.
// +kubebuilder:validation:XValidation:rule=`has(self.values) ? !has(self.configMap) : has(self.configMap) || has(self.secret)`,message="set exactly one of values and configMap, or name a secret that holds homeserver.yaml"
type Homeserver struct {
	// Values are the basic settings from which Pawl writes homeserver.yaml.
	// +optional
	Values *HomeserverValues `json:"values,omitempty"`

	// ConfigMap holds your own file under the key homeserver.yaml. Pawl works on a copy.
	// Its other keys are the files that homeserver.yaml names, such as registrations or the log config.
	// +optional
	ConfigMap *LocalReference `json:"configMap,omitempty"`

	// Secret holds files that the settings name, such as the signing key. It can also hold homeserver.yaml itself.
	// +optional
	Secret *LocalReference `json:"secret,omitempty"`

	// SettingsFrom names YAML files of settings. They are merged, in order, over values or your own file.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	SettingsFrom []SettingsSource `json:"settingsFrom,omitempty"`

	// Settings are any settings of homeserver.yaml, and are merged last. Maps are merged, and a list replaces a list.
	// Whoever may read this object can read them, so put passwords in settingsFrom.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Settings *runtime.RawExtension `json:"settings,omitempty"`

	// KeysOnVolume is for a volume that synapse-operator made. The signing key is read from signing_key_path on the
	// volume, and the other secrets from the volume's homeserver.yaml. No signing key is ever generated.
	// +optional
	KeysOnVolume bool `json:"keysOnVolume,omitempty"`
}

// SettingsSource is a key whose value is a YAML map of Synapse's settings.
// +kubebuilder:validation:XValidation:rule=`has(self.secretKeyRef) != has(self.configMapKeyRef)`,message="set exactly one of secretKeyRef and configMapKeyRef"
type SettingsSource struct {
	// SecretKeyRef names a key of a Secret.
	// +optional
	SecretKeyRef *LocalKeyReference `json:"secretKeyRef,omitempty"`

	// ConfigMapKeyRef names a key of a ConfigMap.
	// +optional
	ConfigMapKeyRef *LocalKeyReference `json:"configMapKeyRef,omitempty"`
}

// LocalKeyReference names a key of a Secret or ConfigMap in the same namespace.
type LocalKeyReference struct {
	LocalReference `json:",inline"`

	// Key of the object's data.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key"`
}

// SynapseMetrics is what you decide about a Synapse's metrics.
type SynapseMetrics struct {
	// PodMonitorLabels go on the PodMonitor, for a Prometheus that selects monitors by label.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule=`self.all(key, !key.startsWith('pawl.dev/'))`,message="labels that begin with pawl.dev/ are Pawl's own"
	// +optional
	PodMonitorLabels map[string]string `json:"podMonitorLabels,omitempty"`
}

// HomeserverValues are the few settings from which Pawl writes homeserver.yaml.
type HomeserverValues struct {
	// ServerName is the domain in every user ID. It cannot change.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:[0-9]{1,5})?$')`,message="must be a host name with an optional port, such as example.com"
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="serverName cannot change, because it is part of every user ID and event: create another Synapse for the new name"
	ServerName string `json:"serverName"`

	// ReportStats sends anonymous usage statistics to matrix.org.
	ReportStats bool `json:"reportStats"`

	// EnableRegistration lets people sign up if they have a registration token.
	// +optional
	EnableRegistration bool `json:"enableRegistration,omitempty"`

	// EnableRegistrationWithoutVerification lets anyone sign up if enableRegistration is set. That includes spammers.
	// +optional
	EnableRegistrationWithoutVerification bool `json:"enableRegistrationWithoutVerification,omitempty"`
}

// Database names an existing PostgreSQL, and confirms a move between databases.
// +kubebuilder:validation:XValidation:rule=`!has(self.name) || has(self.secretRef)`,message="name stands in for the key dbname of a Secret, so it needs secretRef"
type Database struct {
	// SecretRef names a Secret with the keys host, user (or username), password, dbname, and optional port and sslmode.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`

	// Name of the database, in place of the Secret's dbname.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Name string `json:"name,omitempty"`

	// DataMovedTo confirms that the data was moved to another database. The status gives the value to set.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	DataMovedTo string `json:"dataMovedTo,omitempty"`
}

// SynapseStatus is the observed state of a Synapse.
type SynapseStatus struct {
	RunStatus `json:",inline"`

	// HomeserverConfiguration repeats the main settings of the last homeserver.yaml that could be read.
	// +optional
	HomeserverConfiguration *HomeserverConfiguration `json:"homeserverConfiguration,omitempty"`

	// URL is where the homeserver answers inside the cluster.
	// +optional
	URL string `json:"url,omitempty"`

	// Delegation lists what the host of the server name must serve, if public.url is on another host.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +optional
	Delegation []WellKnownFile `json:"delegation,omitempty"`

	// Revision names the ConfigMap and the Secret of the last config that was seen to work.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Database is where that revision keeps its data.
	// +optional
	Database string `json:"database,omitempty"`

	// Bridges has the state of each bridge's registration.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Bridges []BridgeStanding `json:"bridges,omitempty"`
}

// HomeserverConfiguration repeats the main settings of homeserver.yaml.
type HomeserverConfiguration struct {
	// ServerName is the domain in every user ID.
	ServerName string `json:"serverName"`

	// ReportStats says whether usage statistics are sent.
	ReportStats bool `json:"reportStats"`

	// RegistrationEnabled says whether people can sign up.
	RegistrationEnabled bool `json:"registrationEnabled"`

	// OtherSignUp says whether people get accounts in another way: as guests, by single sign-on, or through a module.
	// +optional
	OtherSignUp bool `json:"otherSignUp,omitempty"`
}

// RegistrationState is the state of a bridge's registration.
type RegistrationState string

// The states of a registration.
const (
	RegistrationRegistering   RegistrationState = "Registering"
	RegistrationRegistered    RegistrationState = "Registered"
	RegistrationRefused       RegistrationState = "Refused"
	RegistrationUnregistering RegistrationState = "Unregistering"
)

// BridgeStanding is the state of one bridge's registration.
type BridgeStanding struct {
	// Kind of the bridge.
	Kind string `json:"kind"`

	// Name of the bridge.
	Name string `json:"name"`

	// State is Registering, Registered, Refused or Unregistering.
	State RegistrationState `json:"state"`

	// Registration is the hash of the registration that the state is about.
	// +optional
	Registration string `json:"registration,omitempty"`

	// Message says why it was refused.
	// +optional
	Message string `json:"message,omitempty"`
}

// SynapseList is a list of Synapses.
// +kubebuilder:object:root=true
type SynapseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Synapse `json:"items"`
}

// GetRunSpec implements Object.
func (s *Synapse) GetRunSpec() RunSpec { return s.Spec.RunSpec }

// GetRunStatus implements Object.
func (s *Synapse) GetRunStatus() *RunStatus { return &s.Status.RunStatus }

func init() { register(&Synapse{}, &SynapseList{}) }
