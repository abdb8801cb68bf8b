package v1alpha1

// SynapseUser is an account on a Synapse.
type SynapseUser struct {
	// Name is the part of the user ID between @ and the server name. The account's first password is in the Secret
	// <synapse>-user-<name>, under the key password.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="becomes part of a Secret's name: use lower-case letters and digits, with '-' or '.' between them, as in anna.berg"
	// +kubebuilder:validation:XValidation:rule=`!self.matches('^[0-9]+$')`,message="Synapse keeps names of digits alone for guests: add a letter"
	Name string `json:"name"`

	// Admin lets the account use Synapse's admin API.
	// +optional
	Admin bool `json:"admin,omitempty"`
}

// RegistrationToken asks for a token with which people can sign up.
type RegistrationToken struct {
	// UsesAllowed is how many people can sign up with the token. By default there is no limit.
	// A change replaces the token.
	// +kubebuilder:validation:Minimum=1
	// +optional
	UsesAllowed int32 `json:"usesAllowed,omitempty"`
}
