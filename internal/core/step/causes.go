package step

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// These failures read the same for every kind and every outside system.

const reasonRaced = "ConcurrentChange"

// ReasonNotServed is the reason of a step that waits for a CRD.
const ReasonNotServed = "WaitingForKind"

// Raced returns the failure of a step that has lost a race with another writer.
func Raced(format string, args ...any) *Failure { return Transient(reasonRaced, format, args...) }

// WasRaced reports whether err comes from Raced.
func WasRaced(err error) bool { return HasReason(err, reasonRaced) }

// NotOurs returns the failure for something that is in the owner's way, and could be adopted.
func NotOurs(what string, owner object.Ref) error {
	return Permanent("Conflict", "%s exists and is not ours. Set spec.creationPolicy to Adopt to take it over, "+
		"or delete it and run `pawl replay %s`", what, owner.Arguments())
}

// StillDeleting returns the failure for an object that has to go before it can be made again.
func StillDeleting(ref object.Ref) error {
	return Transient("StillDeleting", "%s is being deleted, and is made again once its finalizers have let it go", ref)
}

// RecordDamaged returns the failure for a key of the owner's record that cannot be decoded.
func RecordDamaged(key string, record, owner object.Ref) error {
	return Permanent("RecordDamaged", "the key %s of %s cannot be read: "+
		"restore it from a backup and run `pawl replay %s`", key, record, owner.Arguments())
}

// ReasonDeletionHeld is the reason of a deletion that could destroy data, and that no user has asked for.
const ReasonDeletionHeld = "DeletionHeld"

// Hold stops a step until a person has confirmed what it is about to do, and returns nothing after that.
// The id is a hash of exactly what is at stake, so that a confirmation covers nothing later.
func Hold(obj metav1.Object, ref object.Ref, reason, id, format string, args ...any) (Result, error) {
	if object.IsConfirmed(obj, id) {
		return Result{}, nil
	}
	// A long message is cut early, to leave room for the command.
	message := text.Line(fmt.Sprintf(format, args...), maxMessage-200)
	result := Result{Held: []v1alpha1.HeldAction{{ID: id, Reason: reason, Message: message}}}
	return result, Permanent(reason, "%s. To go ahead: `pawl confirm %s`", message, ref.Arguments())
}
