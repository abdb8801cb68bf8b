package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// VerbApprove is the RBAC verb on an Automation that a user needs to approve or reject its runs.
const VerbApprove = "approve"

// AnnotationRunEnded is on an Approval whose run is gone. It holds the time at which the retention period began.
const AnnotationRunEnded = "pawl.dev/run-ended"

// Decision is an answer to a request for approval.
// +kubebuilder:validation:Enum=Approved;Rejected
type Decision string

// The decisions.
const (
	Approved Decision = "Approved"
	Rejected Decision = "Rejected"
)

// Approval answers one request of an AutomationRun. It is a separate kind, so approvers need no right to edit runs.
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
	// Automation is the name of the run's Automation.
	// +kubebuilder:validation:MaxLength=63
	Automation string `json:"automation"`

	// Run is the name of the AutomationRun.
	// +kubebuilder:validation:MaxLength=63
	Run string `json:"run"`

	// Plan identifies the plan that is answered. Take it from the run's status.approvals.
	// +kubebuilder:validation:MaxLength=63
	Plan string `json:"plan"`

	// Decision is Approved or Rejected.
	Decision Decision `json:"decision"`

	// By is the name of the user who creates the Approval. The API server refuses any other name.
	// +kubebuilder:validation:MaxLength=512
	By string `json:"by"`

	// Comment explains the decision.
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
