package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The annotations and labels of Automations.
const (
	// AnnotationManaged keeps every Automation from doing or undoing anything for an object if it is "false".
	AnnotationManaged = "pawl.dev/managed"
	// AnnotationEnded says why Pawl deleted a run. If the object matches again, the next run takes over what is left.
	AnnotationEnded = "pawl.dev/ended"
	// AnnotationMadeThrough lists the Automations that led to an object. To prevent loops, none of them matches it.
	AnnotationMadeThrough = "pawl.dev/made-through"
	// AnnotationBroughtInBy is on a run whose object matches because of an edit. It holds that edit's revision.
	AnnotationBroughtInBy = "pawl.dev/brought-in-by"
	// AnnotationOnce is on a Job whose step has `once`. It holds a digest of the value for which the Job runs.
	AnnotationOnce = "pawl.dev/once"
	// LabelAutomation names the Automation of a run or a revision.
	LabelAutomation = "pawl.dev/automation"
	// LabelObject finds the runs for an object. It holds a hash of the object's namespace and name.
	LabelObject = "pawl.dev/object"
	// LabelRun names the AutomationRun of an Approval.
	LabelRun = "pawl.dev/run"
)

// AutomationRun is the work of one Automation for one object. Pawl creates it. Deleting it undoes the work.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Automation",type=string,JSONPath=`.spec.automation`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AutomationRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what the run is for.
	Spec AutomationRunSpec `json:"spec"`

	// Status is the run's progress.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AutomationRunStatus `json:"status,omitzero"`
}

// AutomationRunSpec says what a run is for. Only suspend and onDelete are for people to set.
type AutomationRunSpec struct {
	RunSpec `json:",inline"`

	// Automation is the name of the Automation.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="cannot change"
	Automation string `json:"automation"`

	// Object is the object that the Automation matched.
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="cannot change"
	Object MatchedObject `json:"object"`

	// Revision is the revision of the Automation that the rollout has given to this run.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{12}$`
	Revision string `json:"revision"`

	// OnDelete, set to Retain, skips whatever is still to be undone. Use it to get past an undo that is stuck.
	// +kubebuilder:validation:XValidation:rule=`self == 'Retain'`,message="can only be Retain: the steps say what is deleted"
	// +optional
	OnDelete UndoPolicy `json:"onDelete,omitempty"`
}

// MatchedObject names an object of any kind, in whichever version.
type MatchedObject struct {
	// Group of its kind.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group string `json:"group,omitempty"`

	// Kind of the object.
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Namespace of the object, if it has one.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the object.
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name"`
}

// AutomationRunStatus is the progress of a run. It is only a report: Pawl acts on its own record.
type AutomationRunStatus struct {
	RunStatus `json:",inline"`

	// SucceededRevision is the last revision on which every step succeeded.
	// +optional
	SucceededRevision string `json:"succeededRevision,omitempty"`

	// Steps has the state of each step after the last pass.
	// +listType=atomic
	// +optional
	Steps []AutomationStepStatus `json:"steps,omitempty"`

	// Made lists what the steps have made, in the order in which it would be undone. Of a loop, it names the first few.
	// +listType=atomic
	// +optional
	Made []MadeThing `json:"made,omitempty"`

	// Approvals are the requests that have not been approved, by the name of their step.
	// +optional
	Approvals map[string]ApprovalRequest `json:"approvals,omitempty"`
}

// AutomationStepStatus is the state of a step.
type AutomationStepStatus struct {
	// Name of the step.
	Name string `json:"name"`

	// State is Pending, Done, Skipped, Waiting, Retrying or Failed.
	State string `json:"state"`

	// Message says why it is not done.
	// +optional
	Message string `json:"message,omitempty"`
}

// MadeThing is something that a step has made.
type MadeThing struct {
	// Step is the name of the step that made it.
	Step string `json:"step"`

	// What describes the resource.
	What string `json:"what"`

	// OnDelete says what its undo does.
	OnDelete UndoPolicy `json:"onDelete"`
}

// ApprovalRequest asks for the approval of one plan.
type ApprovalRequest struct {
	// Plan identifies the plan. An Approval counts only for this plan.
	Plan string `json:"plan"`

	// Diff shows the plan, with its secrets masked.
	Diff string `json:"diff"`

	// Message is the approval step's message.
	// +optional
	Message string `json:"message,omitempty"`

	// Since is when the request was made.
	Since metav1.Time `json:"since"`

	// Expires is when it can no longer be answered.
	// +optional
	Expires *metav1.Time `json:"expires,omitempty"`
}

// AutomationRunList is a list of AutomationRuns.
// +kubebuilder:object:root=true
type AutomationRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AutomationRun `json:"items"`
}

// GetRunSpec implements Object.
func (r *AutomationRun) GetRunSpec() RunSpec { return r.Spec.RunSpec }

// GetRunStatus implements Object.
func (r *AutomationRun) GetRunStatus() *RunStatus { return &r.Status.RunStatus }

func init() { register(&AutomationRun{}, &AutomationRunList{}) }
