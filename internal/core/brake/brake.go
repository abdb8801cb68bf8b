// Package brake holds the two things that stop Pawl as a whole: a pause, and the limit on teardowns.
// Both are ConfigMaps in the system namespace, so that they work without Temporal.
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

// Notice is how long a worker goes by its last look at the pause.
const Notice = time.Second

// Pause lasts as long as its ConfigMap, whatever that holds.
type Pause struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}

// PauseOf is the reverse of ConfigMap.
func PauseOf(stored *corev1.ConfigMap) *Pause {
	return &Pause{By: text.Line(stored.Data["by"], 200), Reason: text.Line(stored.Data["reason"], 500), Since: stored.CreationTimestamp.UTC()}
}

// ConfigMap returns what stores the pause.
func (p Pause) ConfigMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: PauseName}, Data: map[string]string{"by": p.By, "reason": p.Reason}}
}

// String goes on from "paused".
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

// Teardown is one that was let start. It is stored, so its JSON may only grow.
type Teardown struct {
	// Counter names those that count together.
	Counter string    `json:"counter"`
	UID     types.UID `json:"uid"`
	At      time.Time `json:"at"`
}

// Admit reports whether another teardown may start, and returns those that then still count.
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
