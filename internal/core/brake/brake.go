// Package brake holds the two ways to stop Pawl as a whole: the pause, and the limit on teardowns. Both are ConfigMaps
// in the system namespace, so that they work without Temporal.
package brake

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/core/text"
)

// The names of the ConfigMaps.
const (
	PauseName     = "pawl-pause"
	TeardownsName = "pawl-teardowns"
)

// ReasonPaused is the reason of a step that a pause has stopped.
const ReasonPaused = "Paused"

// CacheTTL is how long a worker trusts its last read of the pause.
const CacheTTL = time.Second

// Pause is in force as long as its ConfigMap exists, whatever the ConfigMap holds.
type Pause struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}

// PauseOf decodes a pause from its ConfigMap.
func PauseOf(stored *corev1.ConfigMap) *Pause {
	by, reason := text.Line(stored.Data["by"], 200), text.Line(stored.Data["reason"], 500)
	return &Pause{By: by, Reason: reason, Since: stored.CreationTimestamp.UTC()}
}

// ConfigMap encodes the pause.
func (p Pause) ConfigMap(namespace string) *corev1.ConfigMap {
	data := map[string]string{"by": p.By, "reason": p.Reason}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: PauseName}, Data: data}
}

// String completes a sentence that ends in "paused".
func (p Pause) String() string {
	words := "since " + p.Since.Format(time.RFC3339)
	if p.By != "" {
		words += " by " + p.By
	}
	if p.Reason != "" {
		words += ": " + p.Reason
	}
	return words
}

// Teardown records an admitted teardown. It is stored, so its JSON may only grow.
type Teardown struct {
	// Counter is the same for teardowns that share a limit.
	Counter string    `json:"counter"`
	UID     types.UID `json:"uid"`
	At      time.Time `json:"at"`
}

// Admit reports whether the next teardown may start, and returns the teardowns that are then within the window.
func Admit(started []Teardown, next Teardown, limit int, window time.Duration) (_ []Teardown, admitted bool) {
	started = slices.DeleteFunc(slices.Clone(started), func(t Teardown) bool { return next.At.Sub(t.At) >= window })
	var count int
	for _, t := range started {
		if t.UID == next.UID {
			return started, true
		}
		if t.Counter == next.Counter {
			count++
		}
	}
	if count >= limit {
		return started, false
	}
	return append(started, next), true
}
