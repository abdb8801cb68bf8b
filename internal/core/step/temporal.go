package step

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
)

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
