package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Automation runs steps for every object of a kind, and undoes them when the object goes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="For",type=string,JSONPath=`.spec.for.kind`
// +kubebuilder:printcolumn:name="Runs",type=integer,JSONPath=`.status.runs.total`
// +kubebuilder:printcolumn:name="Done",type=integer,JSONPath=`.status.runs.done`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Automation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to do, and for which objects.
	Spec AutomationSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AutomationStatus `json:"status,omitzero"`
}

// AutomationSpec says what to do, and for which objects.
// +kubebuilder:validation:XValidation:rule=`has(self.__for__) || has(self.schedule)`,message="set for, schedule or both"
type AutomationSpec struct {
	RunSpec              `json:",inline"`
	AutomationDefinition `json:",inline"`

	// Rollout says how fast an edit reaches the objects.
	// +optional
	Rollout AutomationRollout `json:"rollout,omitzero"`
}

// AutomationDefinition is the part of the spec that is versioned: each edit of it is a new revision.
type AutomationDefinition struct {
	// For picks the objects. Without it there is one run, whose object is the Automation itself.
	// +optional
	For AutomationSubjects `json:"for,omitzero"`

	// Schedule gives expressions `tick`, its last slot.
	// +optional
	Schedule *AutomationSchedule `json:"schedule,omitempty"`

	// ServiceAccountName names the ServiceAccount, in Pawl's system namespace, as which apply, wait and lookup steps
	// act unless they have a kubeConfig.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// Steps run in parallel. A step waits for the steps that it lists in after, and for those whose outputs it uses.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	Steps []AutomationStep `json:"steps"`
}

// AutomationSubjects picks objects of one kind.
type AutomationSubjects struct {
	KindReference `json:",inline"`

	// Selector picks objects by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// NamespaceSelector picks objects by the labels of their namespace.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// When is a condition in CEL on `object`.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	When string `json:"when,omitempty"`
}

// AutomationSchedule is a series of slots.
type AutomationSchedule struct {
	// Cron has the minute, hour, day, month and weekday of the slots, as in "30 2 * * MON".
	// +kubebuilder:validation:MaxLength=200
	Cron string `json:"cron"`

	// TimeZone is a name such as Europe/Zurich. Defaults to UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// KindReference names a kind.
type KindReference struct {
	// APIVersion of the kind, as in v1 or pawl.dev/v1alpha1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$`
	APIVersion string `json:"apiVersion"`

	// Kind, as in Cluster.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9-]*$`
	Kind string `json:"kind"`
}

// AutomationRollout says how fast an edit reaches the objects.
type AutomationRollout struct {
	// MaxInFlight is how many runs may be moving to a new revision at once. Defaults to 5.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxInFlight int32 `json:"maxInFlight,omitempty"`

	// MaxFailures is how many runs may fail on a new revision before the rollout pauses. Defaults to 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxFailures int32 `json:"maxFailures,omitempty"`
}

// AutomationStatus is the observed state of an Automation.
type AutomationStatus struct {
	RunStatus `json:",inline"`

	// Revision identifies the last valid spec. That is the revision being rolled out.
	// +optional
	Revision string `json:"revision,omitempty"`

	// RolledOutRevision is the last revision that has reached every object.
	// +optional
	RolledOutRevision string `json:"rolledOutRevision,omitempty"`

	// RetainedSteps names the last 100 steps that were removed while their onDelete was Retain. Pawl retains what they
	// made, even for a run that skipped the revision with that setting.
	// +listType=atomic
	// +optional
	RetainedSteps []string `json:"retainedSteps,omitempty"`

	// Runs counts its AutomationRuns.
	// +optional
	Runs *AutomationRunCounts `json:"runs,omitempty"`
}

// AutomationRunCounts counts the runs of an Automation.
type AutomationRunCounts struct {
	// Total counts all runs.
	Total int32 `json:"total"`

	// Done counts the runs that are Ready on the current revision.
	Done int32 `json:"done"`

	// Waiting counts the runs that wait for an approval or an object, or are suspended or unmanaged.
	Waiting int32 `json:"waiting"`

	// Held counts the runs whose undo waits for a confirmation, or for their object's protection to end.
	// +optional
	Held int32 `json:"held,omitempty"`

	// Failing counts the runs that are stalled or retrying.
	Failing int32 `json:"failing"`

	// Outdated counts the runs that the current revision has not reached.
	Outdated int32 `json:"outdated"`

	// Undecided counts the objects for which spec.for.when gives an error. They neither gain nor lose a run.
	Undecided int32 `json:"undecided"`
}

// AutomationList is a list of Automations.
// +kubebuilder:object:root=true
type AutomationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Automation `json:"items"`
}

// GetRunSpec implements Object.
func (a *Automation) GetRunSpec() RunSpec { return a.Spec.RunSpec }

// GetRunStatus implements Object.
func (a *Automation) GetRunStatus() *RunStatus { return &a.Status.RunStatus }

func init() { register(&Automation{}, &AutomationList{}) }
