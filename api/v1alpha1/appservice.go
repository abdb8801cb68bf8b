package v1alpha1

// Appservice is what all kinds of bridge have in common.
// +kubebuilder:object:generate=false
type Appservice interface {
	Object
	GetAppserviceSpec() AppserviceSpec
	GetAppserviceStatus() *AppserviceStatus
}

// AppserviceSpec holds the spec fields that every kind of bridge has.
type AppserviceSpec struct {
	RunSpec      `json:",inline"`
	WorkloadSpec `json:",inline"`

	// Synapse names the homeserver, which is in the same namespace. It cannot change.
	// +kubebuilder:validation:XValidation:rule=`self.name == oldSelf.name`,message="synapse.name cannot change, because a bridge's rooms and users belong to one homeserver: create a new bridge for the other"
	Synapse LocalReference `json:"synapse"`

	// ID of the registration, unique on the homeserver. The default is derived from metadata.name.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9][-A-Za-z0-9_.]*)?$`
	// +optional
	ID string `json:"id,omitempty"`

	// BotName is the local part of the bot's user ID. The default is derived from metadata.name.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[-a-z0-9_./]*$`
	// +optional
	BotName string `json:"botName,omitempty"`
}

// UserID is a Matrix user, as in @alice:example.com.
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^@[!-9;-~]+:[-A-Za-z0-9.:]+$`
type UserID string

// UserPrefix is the prefix of the Matrix users that represent people on the other network, as in irc_.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[-a-z0-9_]+_$`
type UserPrefix string

// AppserviceStatus is the observed state of a bridge.
type AppserviceStatus struct {
	RunStatus `json:",inline"`

	// Registration is a keyed hash of the registration that the bridge offers to its Synapse.
	// +optional
	Registration string `json:"registration,omitempty"`

	// BotUserID is the user to invite in order to talk to the bridge.
	// +optional
	BotUserID string `json:"botUserID,omitempty"`

	// URL is where Synapse reaches the bridge.
	// +optional
	URL string `json:"url,omitempty"`
}
