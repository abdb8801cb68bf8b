package step

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

const maxMessage = 1000

// Class says what the run loop does about a failure.
type Class string

// The classes of failure.
const (
	// ClassTransient is retried with backoff.
	ClassTransient Class = "Transient"
	// ClassPermanent stalls the object until an input changes, the next resync, or a replay.
	ClassPermanent Class = "Permanent"
	// ClassSuperseded starts the pass again, because the object is no longer the one it began with.
	ClassSuperseded Class = "Superseded"
)

// Failure is an error that has been classified, and whose message is fit for a status.
type Failure struct {
	Class Class `json:"class"`

	// Reason becomes the reason of the object's conditions.
	Reason string `json:"reason"`

	// Message names the cause and the fix. It stays the same for as long as the cause does.
	Message string `json:"message"`

	// RetryAfter is the least time to the next attempt.
	RetryAfter time.Duration `json:"retryAfter,omitempty"`

	// Refused is set when the call is known to have changed nothing.
	Refused bool `json:"-"`

	// Partial is what the step did before it failed. The activity boundary sets it.
	Partial Result `json:"partial,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Transient returns a failure that may pass with no change to the object or its inputs.
func Transient(reason, format string, args ...any) *Failure {
	return newFailure(ClassTransient, reason, format, args...)
}

// Permanent returns a failure that retrying does not fix.
func Permanent(reason, format string, args ...any) *Failure {
	return newFailure(ClassPermanent, reason, format, args...)
}

// Refusal returns the permanent failure of a call that is known to have changed nothing.
func Refusal(reason, format string, args ...any) *Failure {
	return Permanent(reason, format, args...).AsRefused()
}

// AsRefused sets Refused, and returns f.
func (f *Failure) AsRefused() *Failure {
	f.Refused = true
	return f
}

// Superseded returns the failure of a step whose object has moved on.
func Superseded() *Failure {
	return newFailure(ClassSuperseded, "Superseded", "the object changed, so the pass starts again")
}

func newFailure(class Class, reason, format string, args ...any) *Failure {
	return &Failure{Class: class, Reason: reason, Message: text.Line(fmt.Sprintf(format, args...), maxMessage)}
}

// WithWayOut adds a sentence of advice to the message of a failure. Any other error stays as it is.
func WithWayOut(err error, sentence string) error {
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Class != ClassSuperseded {
		failure.Message += ". " + sentence
	}
	return err
}

// HasReason reports whether err is a failure with that reason.
func HasReason(err error, reason string) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Reason == reason
}

// IsPermanent reports whether err is a permanent failure.
func IsPermanent(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Class == ClassPermanent
}

// WasRefused reports whether err proves that the call changed nothing.
func WasRefused(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Refused
}

// FirstToRetry returns the first error that a retry may fix, so that a permanent failure cannot stall it.
// If all errors are permanent, it returns the first.
func FirstToRetry(errs ...error) error {
	for _, err := range errs {
		if err != nil && !IsPermanent(err) {
			return err
		}
	}
	return cmp.Or(errs...)
}

// A longer Retry-After is left to the run loop, which shows the cause on the object meanwhile.
const maxRetryInActivity = 5 * time.Second

// LeavesRetryToLoop reports whether the failure asks for a longer pause than an activity makes.
func (f *Failure) LeavesRetryToLoop() bool { return f.RetryAfter > maxRetryInActivity }

// Encode returns the failure as an activity returns it to Temporal.
func (f *Failure) Encode() error {
	options := temporal.ApplicationErrorOptions{
		NonRetryable:   f.Class != ClassTransient || f.LeavesRetryToLoop(),
		NextRetryDelay: f.RetryAfter,
		Details:        []any{*f},
	}
	if f.Class == ClassSuperseded {
		options.Category = temporal.ApplicationErrorCategoryBenign
	}
	return temporal.NewApplicationErrorWithOptions(f.Message, f.Reason, options)
}

// Decode returns the failure behind the error that a workflow got from an activity.
func Decode(err error) *Failure {
	if application, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		var failure Failure
		if application.HasDetails() && application.Details(&failure) == nil && failure.Class != "" {
			return &failure
		}
	}
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		failure := Superseded()
		_ = cancelled.Details(&failure.Partial) // A step that was cancelled before it began has no details.
		return failure
	}
	if temporal.IsTimeoutError(err) {
		return Transient("StepTimedOut", "the step did not finish: it took too long, or its worker stopped")
	}
	return Transient("InternalError", "%v", err)
}

// The failures below read the same for every kind and every outside system.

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
