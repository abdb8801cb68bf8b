package step

import (
	"cmp"
	"errors"
	"fmt"
	"time"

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
