package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxComplaint = 200

func unanswered(c Connection, r Request, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	failure := step.Transient("APIUnavailable", "%s at %s got no answer: %s", r, c.URL, text.Redact(step.NetworkCause(err), c.secrets...))
	failure.Refused = step.NeverSent(err)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		failure.Message = fmt.Sprintf("the certificate of %s is not trusted: if a private CA signed it, add that to %s as ca.crt", c.URL, c.Secret)
	}
	return failure
}

// complaint sorts an answer that is no success.
func complaint(c Connection, r Request, response *http.Response, body []byte) error {
	code := response.StatusCode
	answered := fmt.Sprintf("%s at %s was answered with %d %s", r, c.URL, code, http.StatusText(code))
	var failure *step.Failure
	switch {
	case code < http.StatusBadRequest:
		failure = step.Permanent("APIRedirected", "%s, and Pawl follows no redirect: correct the path, or the url in %s", answered, c.Secret)
		// After a POST, these two also say where the result is.
		failure.Refused = code != http.StatusFound && code != http.StatusSeeOther
		return failure
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		// Nothing would wake the run when the right is granted, so this is retried.
		failure = step.Transient("APIDenied", "%s: check the credentials in %s, and their rights", answered, c.Secret)
	case code == http.StatusConflict:
		failure = step.Raced("%s", answered)
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		failure = step.Transient("APIUnavailable", "%s", answered)
	case r.Confidential || len(body) == 0:
		failure = step.Permanent("APIRefused", "%s", answered)
	default:
		failure = step.Permanent("APIRefused", "%s: %s", answered, text.Line(text.Redact(string(body), c.secrets...), maxComplaint))
	}
	failure.Refused, failure.RetryAfter = code < http.StatusInternalServerError, step.RetryAfter(response.Header)
	return failure
}
