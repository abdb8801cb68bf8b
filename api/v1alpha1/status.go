package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The kstatus conditions that every kind reports.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// Object is what all kinds have in common.
// +kubebuilder:object:generate=false
type Object interface {
	metav1.Object
	runtime.Object
	GetRunSpec() RunSpec
	GetRunStatus() *RunStatus
}

// RunStatus holds the status fields that every kind has.
type RunStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling (a run is working, waiting or retrying)
	// and Stalled (nothing more happens until something changes).
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// WaitingUntil is when the current wait is over or times out, if that is known.
	// It is in the year 9999 for an approval without a timeout.
	// +optional
	WaitingUntil *metav1.Time `json:"waitingUntil,omitempty"`

	// Held lists the actions that wait for `pawl confirm`.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Held []HeldAction `json:"held,omitempty"`

	// LastRun is the last run that changed something.
	// +optional
	LastRun *LastRun `json:"lastRun,omitempty"`

	// LastHandledReplay is the last value of the annotation pawl.dev/replay that a run has handled.
	// +optional
	LastHandledReplay string `json:"lastHandledReplay,omitempty"`

	// RenewAt is when a run next starts to renew something that would expire, such as a version of a Vault secret.
	// +optional
	RenewAt *metav1.Time `json:"renewAt,omitempty"`

	// Fingerprint is an opaque hash of the inputs that this status describes.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`

	// Watched lists the objects that Pawl made, as it last saw them. A change to any of them starts a run.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Watched []WatchedObject `json:"watched,omitempty"`
}

// MaxHeld is how many entries status.held has at most.
const MaxHeld = 32

// HeldAction is something that Pawl does only once a person has confirmed it.
type HeldAction struct {
	// ID identifies the action. To confirm the action, `pawl confirm` adds the ID to the annotation pawl.dev/confirmed.
	ID string `json:"id"`

	// Reason is the reason that the conditions show while the action is held.
	Reason string `json:"reason"`

	// Message says what would happen.
	Message string `json:"message"`
}

// LastRun describes a run that changed something.
type LastRun struct {
	// RunID identifies the run in Temporal.
	RunID string `json:"runID"`

	// Reason says why the run started.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Time is when its changes were reported.
	Time metav1.Time `json:"time"`

	// Changes lists what it did.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Changes []string `json:"changes"`

	// EarlierRepairs lists when the last resyncs before it made the same changes, under the same inputs.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +optional
	EarlierRepairs []metav1.Time `json:"earlierRepairs,omitempty"`
}

// WatchedObject is a Kubernetes object that Pawl made.
type WatchedObject struct {
	// Kind of the object.
	Kind string `json:"kind"`

	// Namespace of the object, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the object. It is empty for a list that an Automation reads.
	Name string `json:"name"`

	// Selector picks the objects of such a list.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Digest is a keyed hash of its content. It is empty for an object that is missing.
	Digest string `json:"digest"`

	// State is the object's readiness, for a kind that Pawl waits for.
	// +optional
	State string `json:"state,omitempty"`

	// Version is the API version of the kind. It is set for an object that an Automation reads or applies.
	// +optional
	Version string `json:"version,omitempty"`

	// Fields are the fields that the digest covers, for an object that an Automation reads or applies.
	// +optional
	Fields string `json:"fields,omitempty"`

	// KubeConfig names the Secret with the kubeconfig of the object's cluster, unless that is Pawl's own.
	// +optional
	KubeConfig string `json:"kubeConfig,omitempty"`
}
