package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// VerbApprove is the right on an Automation that it takes to answer the requests of its runs.
const VerbApprove = "approve"

// AnnotationRunEnded is on an Approval whose run is gone. It holds the time from which the retention counts.
const AnnotationRunEnded = "pawl.dev/run-ended"

// Decision is an answer to a request for approval.
// +kubebuilder:validation:Enum=Approved;Rejected
type Decision string

// The decisions.
const (
	Approved Decision = "Approved"
	Rejected Decision = "Rejected"
)

// Approval answers one request of an AutomationRun. It is an object of its own, so that the right to answer is no right to edit a run.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:validation:XValidation:rule=`self.metadata.name == self.spec.run + '.' + self.spec.plan`,message="metadata.name must be <spec.run>.<spec.plan>"
// +kubebuilder:printcolumn:name="Decision",type=string,JSONPath=`.spec.decision`
// +kubebuilder:printcolumn:name="By",type=string,JSONPath=`.spec.by`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Comment",type=string,JSONPath=`.spec.comment`
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the answer.
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="cannot change: `pawl replay` on the run asks again"
	Spec ApprovalSpec `json:"spec"`
}

// ApprovalSpec is an answer.
type ApprovalSpec struct {
	// Automation is that of the run.
	// +kubebuilder:validation:MaxLength=63
	Automation string `json:"automation"`

	// Run is the name of the AutomationRun.
	// +kubebuilder:validation:MaxLength=63
	Run string `json:"run"`

	// Plan is the one that was shown, from the run's status.approvals.
	// +kubebuilder:validation:MaxLength=63
	Plan string `json:"plan"`

	// Decision is Approved or Rejected.
	Decision Decision `json:"decision"`

	// By is the name of the user who answers. The API server refuses any other.
	// +kubebuilder:validation:MaxLength=512
	By string `json:"by"`

	// Comment may say why.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	Comment string `json:"comment,omitempty"`
}

// ApprovalList is a list of Approvals.
// +kubebuilder:object:root=true
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Approval `json:"items"`
}

func init() { register(&Approval{}, &ApprovalList{}) }
