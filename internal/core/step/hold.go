package step

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// ReasonDeletionHeld is that of a deletion which could destroy data, and which no user has asked for.
const ReasonDeletionHeld = "DeletionHeld"

// Hold stops a step until a person has confirmed what it is about to do, and returns nothing once one has.
// The id is a hash of exactly what is at stake, so that a confirmation covers nothing later.
func Hold(obj metav1.Object, ref object.Ref, reason, id, format string, args ...any) (Result, error) {
	if object.IsConfirmed(obj, id) {
		return Result{}, nil
	}
	// The command must outlast the cut of a long message.
	message := text.Line(fmt.Sprintf(format, args...), maxMessage-200)
	result := Result{Held: []v1alpha1.HeldAction{{ID: id, Reason: reason, Message: message}}}
	return result, Permanent(reason, "%s. To go ahead: `pawl confirm %s`", message, ref.Arguments())
}

// Warning is something that a person should know, and that stops nothing.
type Warning struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Warn adds a Warning, which becomes an event when the pass ends.
func (r *Result) Warn(reason, format string, args ...any) {
	r.Warnings = append(r.Warnings, Warning{Reason: reason, Message: text.Line(fmt.Sprintf(format, args...), maxMessage)})
}
