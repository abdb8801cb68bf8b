package step

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const maxRetryAfter = time.Hour

// NetworkCause says why a request got no answer. It leaves out the URL, which may hold a secret,
// and the local port and the time, which would make the message differ at every attempt.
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
		err = request.Err
	}
	cause, _, _ := strings.Cut(err.Error(), ": current time") // The error for an expired certificate has it.
	return cause
}

// NeverSent reports whether a request failed before there was a trusted connection to send it on.
func NeverSent(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial" || errors.As(err, new(*tls.CertificateVerificationError))
}

// RetryAfter returns the pause that an answer asks for, up to an hour.
func RetryAfter(header http.Header) time.Duration {
	var delay time.Duration
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(value); err == nil {
		delay = time.Until(when)
	}
	return min(max(delay, 0), maxRetryAfter)
}
