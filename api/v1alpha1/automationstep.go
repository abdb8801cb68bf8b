package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// StepDuration is a time such as 30s or 72h.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,6}(ms|s|m|h))+$')`,message="must be a time such as 30s, 10m or 72h"
type StepDuration string

// UndoPolicy says what happens to a step's resource once the step no longer applies.
// +kubebuilder:validation:Enum=Delete;Retain
type UndoPolicy string

// The undo policies.
const (
	UndoDelete UndoPolicy = "Delete"
	UndoRetain UndoPolicy = "Retain"
)

// KubeConfigReference says where a kubeconfig is.
type KubeConfigReference struct {
	// SecretRef names a Secret in Pawl's system namespace. The step waits while it is missing.
	SecretRef KubeConfigSecret `json:"secretRef"`
}

// KubeConfigSecret is a key of a Secret in Pawl's system namespace.
type KubeConfigSecret struct {
	// Name of the Secret. It may hold expressions, as in ${object.metadata.name}-kubeconfig.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name"`

	// Key that holds the kubeconfig. Defaults to value.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +optional
	Key string `json:"key,omitempty"`
}

// AutomationStep is one step. Its texts may hold expressions in CEL, written as ${…}.
// +kubebuilder:validation:XValidation:rule=`[has(self.apply), has(self.wait), has(self.lookup), has(self.gitRepo), has(self.gitFile), has(self.vaultSecret), has(self.http), has(self.approval), has(self.activity)].exists_one(x, x)`,message="set exactly one of apply, wait, lookup, gitRepo, gitFile, vaultSecret, http, approval and activity"
// +kubebuilder:validation:XValidation:rule=`!has(self.readyWhen) || has(self.apply) || has(self.wait) && !has(self.wait.duration)`,message="readyWhen goes with apply, or with a wait for an object"
// +kubebuilder:validation:XValidation:rule=`!has(self.kubeConfig) || has(self.apply) || has(self.lookup) || has(self.wait) && !has(self.wait.duration)`,message="kubeConfig goes with apply, lookup, or a wait for an object"
type AutomationStep struct {
	// Name by which other steps refer to this one.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z][A-Za-z0-9_-]*$`
	Name string `json:"name"`

	// When is a condition in CEL. While it is false, the step is skipped and what it made is undone.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	When string `json:"when,omitempty"`

	// ForEach is a CEL expression that gives a list. The step is done for each `item`, and what it made for an item
	// that leaves the list is undone.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	ForEach string `json:"forEach,omitempty"`

	// Once is a CEL expression. After the step is done, it happens again only when the expression's value changes.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Once string `json:"once,omitempty"`

	// After names steps that must be done or skipped first, besides the steps whose outputs this step uses.
	// +listType=set
	// +kubebuilder:validation:MaxItems=30
	// +optional
	After []string `json:"after,omitempty"`

	// Timeout is how long apply, wait and approval may wait, and how long one attempt at any other step may take.
	// +optional
	Timeout StepDuration `json:"timeout,omitempty"`

	// Retry limits the retries of a step. By default a transient failure is retried without limit.
	// +optional
	Retry *StepRetry `json:"retry,omitempty"`

	// OnDelete is Delete or Retain. It defaults to Retain for a repo, a Vault secret and anything adopted, and
	// otherwise to Delete. Unless Delete is set here, an object that can hold data is deleted only after a
	// confirmation.
	// +optional
	OnDelete UndoPolicy `json:"onDelete,omitempty"`

	// CreationPolicy Adopt takes over what already exists. With the default, Create, that is a conflict.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`

	// Apply is a Kubernetes object to create and keep up to date.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Apply *runtime.RawExtension `json:"apply,omitempty"`

	// Wait waits for a Kubernetes object, or for a time.
	// +optional
	Wait *WaitStep `json:"wait,omitempty"`

	// Lookup reads a Kubernetes object that may be missing, or a list of objects.
	// +optional
	Lookup *LookupStep `json:"lookup,omitempty"`

	// KubeConfig makes apply, wait or lookup act in another cluster, with the rights of a kubeconfig.
	// +optional
	KubeConfig *KubeConfigReference `json:"kubeConfig,omitempty"`

	// ReadyWhen is a CEL condition on `self`, the object applied or waited for. The step is done once it is true.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	ReadyWhen string `json:"readyWhen,omitempty"`

	// FailWhen is a CEL condition on `self`, which stalls the step while it is true. It may give the cause as a text
	// instead, and an empty text for none. Outside apply and wait, `self` holds the step's outputs.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	FailWhen string `json:"failWhen,omitempty"`

	// GitRepo is a private repo to create and manage.
	// +optional
	GitRepo *GitRepoStep `json:"gitRepo,omitempty"`

	// GitFile is a file, or one entry of a file, to keep up to date on the default branch of a repo.
	// +optional
	GitFile *GitFileStep `json:"gitFile,omitempty"`

	// VaultSecret is a secret to create and manage in Vault.
	// +optional
	VaultSecret *VaultSecretStep `json:"vaultSecret,omitempty"`

	// HTTP manages or reads a resource through an HTTP API, or sends a request.
	// +optional
	HTTP *HTTPStep `json:"http,omitempty"`

	// Approval holds back the steps after it until someone approves their plan.
	// +optional
	Approval *ApprovalStep `json:"approval,omitempty"`

	// Activity is a Temporal activity that another worker runs.
	// +optional
	Activity *ActivityStep `json:"activity,omitempty"`
}

// StepRetry limits the retries of a step.
type StepRetry struct {
	// Attempts is how often the step is tried before its run stalls.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=20
	Attempts int32 `json:"attempts"`

	// Interval is the time between two attempts. Defaults to 1s.
	// +optional
	Interval StepDuration `json:"interval,omitempty"`
}

// WaitStep waits for a Kubernetes object, or for a time.
// +kubebuilder:validation:XValidation:rule=`has(self.duration) ? !has(self.apiVersion) && !has(self.kind) && !has(self.name) : has(self.apiVersion) && has(self.kind) && has(self.name)`,message="set either apiVersion, kind and name, or duration"
type WaitStep struct {
	// APIVersion of the object.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind of the object.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace of the object. Defaults to that of the matched object.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the object.
	// +optional
	Name string `json:"name,omitempty"`

	// Duration is a time to wait, once.
	// +optional
	Duration StepDuration `json:"duration,omitempty"`
}

// LookupStep reads one object by its name, or without a name all objects that a selector picks.
// +kubebuilder:validation:XValidation:rule=`!has(self.name) || !has(self.selector)`,message="set name for one object or selector for a list, not both"
type LookupStep struct {
	KindReference `json:",inline"`

	// Namespace defaults to that of the matched object. Without either, or with "*", a list covers all namespaces.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the object.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Name string `json:"name,omitempty"`

	// Selector picks objects by their labels. Its values may hold expressions.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// SystemSecretReference names a Secret in the system namespace. It takes no expression, so no object can redirect it.
type SystemSecretReference struct {
	// Name of the Secret.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ApprovalStep asks for an approval.
type ApprovalStep struct {
	// Timeout is how long the request stays open. By default it never expires.
	// +optional
	Timeout StepDuration `json:"timeout,omitempty"`

	// Message is shown to whoever is asked.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	Message string `json:"message,omitempty"`
}

// ActivityStep calls a Temporal activity whenever its input changes.
type ActivityStep struct {
	// Name of the activity.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Name string `json:"name"`

	// TaskQueue that its worker polls, in Pawl's Temporal namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	TaskQueue string `json:"taskQueue"`

	// Undo names the activity that undoes it.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Undo string `json:"undo,omitempty"`

	// Input is passed to the activity and its undo, and so is stored in Temporal. A secret in it becomes a reference.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Input *runtime.RawExtension `json:"input,omitempty"`
}
