package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RepoType says whether Pawl manages a repo.
// +kubebuilder:validation:Enum=auto;unmanaged
type RepoType string

// The repo types.
const (
	RepoTypeAuto      RepoType = "auto"
	RepoTypeUnmanaged RepoType = "unmanaged"
)

// RepoURL is the URL of a repo that Pawl does not manage.
// +kubebuilder:validation:MaxLength=2048
// +kubebuilder:validation:XValidation:rule=`!self.matches('(?i)://[^/]*:[^/]*@|https?://[^/]*@|[?#]')`,message="must not hold a password or token, because it is copied to the status: leave out any query, and for HTTP the user"
type RepoURL string

// DeleteFile is the content of a template file that removes that file from the repo.
const DeleteFile = "{delete}"

// GitRepoTemplate describes a private repo on a git host. A managed one needs apiSecretRef, path and repoName,
// which may also come from a template.
type GitRepoTemplate struct {
	// APISecretRef names the Secret that holds the git host's endpoint, token and type.
	// +optional
	APISecretRef *NamespacedReference `json:"apiSecretRef,omitempty"`

	// Path is the organisation, group or user that holds the repo.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule=`self.contains('{{') || (self.size() <= 255 && self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$'))`,message="must name an organisation, group or user on the git host: use up to 255 letters, digits, '_', '-' and '.', with '/' only between groups"
	// +optional
	Path string `json:"path,omitempty"`

	// RepoName is the name of the repo.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule=`self.contains('{{') || (self.size() <= 100 && self.matches('^[A-Za-z0-9_.-]+$') && !self.contains('..') && self != '.' && !self.endsWith('.git'))`,message="is not a valid repo name: use only up to 100 letters, digits, '_', '-' and single dots, and leave out the ending .git"
	// +optional
	RepoName string `json:"repoName,omitempty"`

	// RepoType is auto (the default), or unmanaged for a repo that Pawl never touches.
	// +optional
	RepoType RepoType `json:"repoType,omitempty"`

	// DisplayName becomes the repo's description. Defaults to the owner's displayName.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// DeployKeys are public SSH keys with access to the repo, by title. Keys with other titles are left alone.
	// +kubebuilder:validation:MaxProperties=200
	// +optional
	DeployKeys map[string]DeployKey `json:"deployKeys,omitempty"`

	// GeneratedDeployKeys are generated once. Each is stored in the Secret <owner>-deploy-key-<name>, and has the title
	// generated-<name>.
	// +kubebuilder:validation:MaxProperties=20
	// +optional
	GeneratedDeployKeys map[string]GeneratedDeployKey `json:"generatedDeployKeys,omitempty"`

	// TemplateFiles are created if they are absent, and updated until someone else edits them. The content {delete}
	// removes a file.
	// +kubebuilder:validation:MaxProperties=200
	// +optional
	TemplateFiles map[string]string `json:"templateFiles,omitempty"`

	// AccessToken asks for a token that may push to the repo, and is renewed before it expires. Only GitLab has them.
	// +optional
	AccessToken *AccessToken `json:"accessToken,omitempty"`

	// CIVariables are set on the repo. Variables of other names are left alone.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=200
	// +optional
	CIVariables []CIVariable `json:"ciVariables,omitempty"`

	// DeletionPolicy overrides the Cluster's or Tenant's deletionPolicy for this repo.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy overrides the Cluster's or Tenant's creationPolicy for this repo.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// Managed reports whether the template asks for a repo that Pawl looks after. A nil template does not.
func (t *GitRepoTemplate) Managed() bool { return t != nil && t.RepoType != RepoTypeUnmanaged }

// DeployKey is a public SSH key.
type DeployKey struct {
	// Type of the key, such as ssh-ed25519. It may be left out if key holds a whole line of authorized_keys.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Type string `json:"type,omitempty"`

	// Key is the public key in base64.
	// +kubebuilder:validation:MaxLength=8192
	Key string `json:"key"`

	// WriteAccess lets the key push.
	// +optional
	WriteAccess bool `json:"writeAccess,omitempty"`
}

// GeneratedDeployKey describes a key for Pawl to generate.
type GeneratedDeployKey struct {
	// Type is ssh-rsa for RSA. Anything else means Ed25519.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Type string `json:"type,omitempty"`

	// WriteAccess lets the key push.
	// +optional
	WriteAccess bool `json:"writeAccess,omitempty"`
}

// AccessToken says where a repo's access token goes.
type AccessToken struct {
	// SecretRef names the Secret in the system namespace to which Pawl writes the token, under the key "token".
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SecretRef string `json:"secretRef,omitempty"`
}

// CIVariable is a CI variable on GitLab. On GitHub and Gitea it is an Actions secret if it is masked or comes from a
// Secret, and otherwise an Actions variable.
// +kubebuilder:validation:XValidation:rule=`!has(self.value) || !has(self.valueFrom)`,message="set value or valueFrom, not both"
type CIVariable struct {
	// Name of the variable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`

	// Value of the variable.
	// +optional
	Value string `json:"value,omitempty"`

	// ValueFrom takes the value from a Secret, and follows its edits.
	// +optional
	ValueFrom *CIVariableSource `json:"valueFrom,omitempty"`

	// GitlabOptions are GitLab's settings for the variable.
	// +optional
	GitlabOptions GitlabOptions `json:"gitlabOptions,omitzero"`
}

// CIVariableSource says where a value comes from.
type CIVariableSource struct {
	// SecretKeyRef names a key of a Secret in the system namespace.
	SecretKeyRef SecretKeyReference `json:"secretKeyRef"`
}

// SecretKeyReference names a key of a Secret in the system namespace.
type SecretKeyReference struct {
	// Name of the Secret.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Key within the Secret.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`

	// Optional makes the value empty if the Secret or the key is missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// GitlabOptions are GitLab's settings for a CI variable.
type GitlabOptions struct {
	// Description of the variable.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Description string `json:"description,omitempty"`

	// Protected gives it only to pipelines of protected branches and tags.
	// +optional
	Protected bool `json:"protected,omitempty"`

	// Masked hides it in job logs.
	// +optional
	Masked bool `json:"masked,omitempty"`

	// Raw keeps $ in the value from being expanded.
	// +optional
	Raw bool `json:"raw,omitempty"`
}

// RepoStatus describes a managed repo, beside its URL.
type RepoStatus struct {
	// GitHostType is gitlab, github or gitea.
	// +optional
	GitHostType string `json:"gitHostType,omitempty"`

	// GeneratedDeployKeys holds the public half of each generated key, by title.
	// +optional
	GeneratedDeployKeys map[string]GeneratedDeployKeyStatus `json:"generatedDeployKeys,omitempty"`

	// NextKeyCheck is when Pawl looks at the deploy keys again, during the day after a change of the git credentials.
	// +optional
	NextKeyCheck *metav1.Time `json:"nextKeyCheck,omitempty"`

	// AccessToken describes the present access token without holding it.
	// +optional
	AccessToken *AccessTokenStatus `json:"accessToken,omitempty"`
}

// GeneratedDeployKeyStatus describes a generated key.
type GeneratedDeployKeyStatus struct {
	DeployKey `json:",inline"`

	// SecretRef names the Secret with publicKey and privateKey.
	SecretRef NamespacedReference `json:"secretRef"`
}

// AccessTokenStatus describes an access token.
type AccessTokenStatus struct {
	// SecretRef names the Secret that holds it, under the key "token".
	SecretRef NamespacedReference `json:"secretRef"`

	// ID is the token's ID on the git host.
	ID int64 `json:"id"`

	// ExpiresAt is when it stops working.
	ExpiresAt metav1.Time `json:"expiresAt"`

	// RenewAt is when Pawl issues the next token.
	RenewAt metav1.Time `json:"renewAt"`
}
