package step

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"pawl.dev/pawl/internal/text"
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

// Failure is an error that has been sorted, and whose message is fit for a status.
type Failure struct {
	Class Class `json:"class"`

	// Reason becomes the reason of the object's conditions.
	Reason string `json:"reason"`

	// Message names the cause and the cure. It stays the same while the cause does.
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

// Permanent returns a failure that retrying does not mend.
func Permanent(reason, format string, args ...any) *Failure {
	return newFailure(ClassPermanent, reason, format, args...)
}

// Superseded returns the failure of a step whose object has moved on.
func Superseded() *Failure {
	return newFailure(ClassSuperseded, "Superseded", "the object changed, so the pass starts again")
}

func newFailure(class Class, reason, format string, args ...any) *Failure {
	return &Failure{Class: class, Reason: reason, Message: text.Line(fmt.Sprintf(format, args...), maxMessage)}
}

// WasRefused reports whether err proves that the call changed nothing.
func WasRefused(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Refused
}

// NetworkCause says why a request got no answer. It leaves out the URL, which may hold a secret,
// and the local port, which would make the message differ at every attempt.
func NetworkCause(err error) string {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no answer in time"
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up its name: " + lookup.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	return err.Error()
}

// NeverSent reports whether a request failed before it had a connection.
func NeverSent(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial"
}
