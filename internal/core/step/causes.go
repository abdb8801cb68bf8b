package step

import (
	"pawl.dev/pawl/internal/core/object"
)

// These failures read the same for every kind and every outside system.

const reasonRaced = "ConcurrentChange"

// ReasonNotServed is the reason of a step that waits for a CRD.
const ReasonNotServed = "WaitingForKind"

// Raced returns the failure of a step that another writer got ahead of.
func Raced(format string, args ...any) *Failure { return Transient(reasonRaced, format, args...) }

// WasRaced reports whether err is such a failure.
func WasRaced(err error) bool { return HasReason(err, reasonRaced) }

// NotOurs returns the failure for something that is in the owner's way, and could be adopted.
func NotOurs(what string, owner object.Ref) error {
	return Permanent("Conflict", "%s exists and is not ours. Set spec.creationPolicy to Adopt to take it over, or delete it and run `pawl replay %s`", what, owner.Arguments())
}

// StillDeleting returns the failure for an object that has to go before it can be made again.
func StillDeleting(ref object.Ref) error {
	return Transient("StillDeleting", "%s is being deleted, and is made again once its finalizers have let it go", ref)
}

// RecordDamaged returns the failure for a key of the owner's record that cannot be decoded.
func RecordDamaged(key string, record, owner object.Ref) error {
	return Permanent("RecordDamaged", "the key %s of %s cannot be read: restore it from a backup and run `pawl replay %s`", key, record, owner.Arguments())
}
