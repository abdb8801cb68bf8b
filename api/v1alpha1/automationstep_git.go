package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// GitRepoStep manages a private repo.
type GitRepoStep struct {
	// APISecretRef names the Secret with the git host's endpoint, token and type.
	APISecretRef SystemSecretReference `json:"apiSecretRef"`

	// Path is the organisation, group or user that holds the repo.
	Path string `json:"path"`

	// RepoName is the name of the repo.
	RepoName string `json:"repoName"`

	// DisplayName becomes the repo's description.
	// +optional
	DisplayName string `json:"displayName,omitempty"`
}

// GitFileStep manages a file in a repo, or one entry of it.
// +kubebuilder:validation:XValidation:rule=`has(self.content) != has(self.entry)`,message="set exactly one of content and entry"
type GitFileStep struct {
	// APISecretRef names the Secret with the git host's endpoint, token and type.
	APISecretRef SystemSecretReference `json:"apiSecretRef"`

	// Repo is where the repo is on its host, as in catalogs/c-prod.
	Repo string `json:"repo"`

	// Path of the file in the repo.
	Path string `json:"path"`

	// Content of the whole file.
	// +optional
	Content *string `json:"content,omitempty"`

	// Entry is one entry of a YAML or JSON file. The rest of the file stays as it is, so many runs can share it.
	// +optional
	Entry *GitFileEntry `json:"entry,omitempty"`

	// PullRequest proposes each change, and waits for its merge. Without it, Pawl commits to the default branch.
	// +optional
	PullRequest *PullRequest `json:"pullRequest,omitempty"`
}

// GitFileEntry is a key with its value, in a YAML or JSON file.
type GitFileEntry struct {
	// At are the keys that lead to the entry, from the top of the file.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	At []string `json:"at"`

	// Value of the entry, of any type.
	Value apiextensionsv1.JSON `json:"value"`
}

// PullRequest says how a change is proposed. On GitLab it is a merge request.
type PullRequest struct {
	// Title of the request and of its commit. By default it names the change.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	Title string `json:"title,omitempty"`

	// Body of the request, in Markdown. By default it names the Automation and the object.
	// +kubebuilder:validation:MaxLength=10000
	// +optional
	Body string `json:"body,omitempty"`
}
