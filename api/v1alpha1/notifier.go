package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NotifierType is the format in which a Notifier sends.
// +kubebuilder:validation:Enum=Slack;Matrix;Webhook
type NotifierType string

// The types of Notifier.
const (
	NotifierSlack   NotifierType = "Slack"
	NotifierMatrix  NotifierType = "Matrix"
	NotifierWebhook NotifierType = "Webhook"
)

// NotifierEvent is a sort of trouble that a Notifier reports.
// +kubebuilder:validation:Enum=Stuck;Approval;Held
type NotifierEvent string

// The events.
const (
	// EventStuck is an object that is stalled, or keeps retrying or waiting.
	EventStuck NotifierEvent = "Stuck"
	// EventApproval is a request for approval that has no answer.
	EventApproval NotifierEvent = "Approval"
	// EventHeld is an undo, a teardown or another action that waits for a confirmation.
	EventHeld NotifierEvent = "Held"
)

// Notifier sends one message for each cause that holds up Pawl's objects, and one when that cause is over.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Unsent",type=integer,JSONPath=`.status.unsent`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Notifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to report, and where.
	// +kubebuilder:validation:XValidation:rule=`has(self.room) == (self.type == 'Matrix')`,message="set room for the type Matrix, and for no other type"
	Spec NotifierSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status NotifierStatus `json:"status,omitzero"`
}

// NotifierSpec says what to report, and where. An object must pass all of kinds, selector and tenants.
type NotifierSpec struct {
	RunSpec `json:",inline"`

	// Type is Slack, Matrix or Webhook.
	Type NotifierType `json:"type"`

	// ConnectionRef names a Secret in Pawl's system namespace. Its key url holds the webhook's URL, or the address of
	// the Matrix homeserver. Its key token holds a bearer token, which Matrix needs.
	ConnectionRef SystemReference `json:"connectionRef"`

	// Room is the ID of a Matrix room that the token's user has joined, as in "!abc:example.com".
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`self.matches('^![!-.0-~]+$')`,message="must be a room's ID, which begins with '!', and not an alias"
	// +optional
	Room string `json:"room,omitempty"`

	// After is how long a cause must last before it is reported, and how long it must be gone before it is over.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1s')`,message="must be at least a second, written as in 30s, 10m or 1h30m"
	// +optional
	After *metav1.Duration `json:"after,omitempty"`

	// Events lists what to report, out of Stuck, Approval and Held. Defaults to all three.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=3
	// +optional
	Events []NotifierEvent `json:"events,omitempty"`

	// Kinds lists the kinds to report on. Automation includes AutomationRun. Defaults to all.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Enum=Automation;AutomationRun;Bridge;Bundle;Catalog;Cluster;GitRepo;GlobalTenantResource;Heisenbridge;MautrixSignal;Notifier;Operator;Synapse;Tenant;TenantResource
	// +optional
	Kinds []string `json:"kinds,omitempty"`

	// Selector picks objects by their labels. An AutomationRun also has the labels of its Automation, and those of
	// its object if that is one of Pawl's.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Tenants picks these Tenants, their Clusters and GitRepos, the objects in their namespaces, and the
	// AutomationRuns for all of those.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	Tenants []string `json:"tenants,omitempty"`
}

// NotifierStatus is only a report: Pawl acts on the Notifier's record.
type NotifierStatus struct {
	RunStatus `json:",inline"`

	// Incidents are the causes that the Notifier follows.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=51
	// +optional
	Incidents []Incident `json:"incidents,omitempty"`

	// Unsent counts the notices about incidents that have yet to be delivered.
	// +optional
	Unsent int32 `json:"unsent,omitempty"`
}

// Incident is one cause, for as long as it holds up any object.
type Incident struct {
	// Cause is a hash of the event, the reason and the subject.
	Cause string `json:"cause"`

	// Event is Stuck, Approval or Held.
	Event NotifierEvent `json:"event"`

	// Reason is the reason that the objects show.
	Reason string `json:"reason"`

	// Subject tells causes with one reason apart. It is a host, an Automation, a missing object or a kind.
	// +optional
	Subject string `json:"subject,omitempty"`

	// Since is when the Notifier first saw the cause.
	Since metav1.Time `json:"since"`

	// Objects is how many objects had the cause at the Notifier's last run. It is 0 once the cause is gone.
	Objects int32 `json:"objects"`

	// Requests is a hash of the plans and pull requests that waited for an answer at the Notifier's last run.
	// +optional
	Requests string `json:"requests,omitempty"`

	// Open is set once the cause has lasted long enough for a message.
	// +optional
	Open bool `json:"open,omitempty"`
}

// NotifierList is a list of Notifiers.
// +kubebuilder:object:root=true
type NotifierList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Notifier `json:"items"`
}

// GetRunSpec implements Object.
func (n *Notifier) GetRunSpec() RunSpec { return n.Spec.RunSpec }

// GetRunStatus implements Object.
func (n *Notifier) GetRunStatus() *RunStatus { return &n.Status.RunStatus }

func init() { register(&Notifier{}, &NotifierList{}) }
