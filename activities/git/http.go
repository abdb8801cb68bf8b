package git

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

// How long a call may take. Creating a repo is slow on a busy host.
const (
	ReadTimeout  = 10 * time.Second
	WriteTimeout = 30 * time.Second
)

const maxAnswer = 8 << 20

// HTTPClient is the client for every host. It follows no redirect: after one, a POST would arrive
// as a GET and look like a success, and a repo's old location would pass for its present one.
var HTTPClient = &http.Client{
	Transport:     boundedAnswers{http.DefaultTransport},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type boundedAnswers struct{ http.RoundTripper }

func (b boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, maxAnswer), response.Body}
	}
	return response, err
}

// Call describes a request to a host, for SortError.
type Call struct {
	Credentials Credentials
	// Product names the kind of host, as in "Gitea".
	Product string
	// Purpose completes "may not …", as in "create repo catalogs/c-prod".
	Purpose string
}

// SortError turns the error of a call into a failure. response is nil if there was none,
// and words are what the host said in it.
func (c Call) SortError(err error, response *http.Response, words string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	host, secret := c.Product+" at "+c.Credentials.Endpoint, c.Credentials.Secret
	if response == nil {
		failure := step.Transient("GitHostUnavailable", "%s is unreachable (%s): check that it runs, and the endpoint in %s", host, step.NetworkCause(err), secret)
		failure.Refused = step.NeverSent(err)
		return failure
	}
	words = text.Line(text.Redact(words, c.Credentials.Token), 200)
	var failure *step.Failure
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests:
		failure = step.Transient("GitHostRateLimited", "%s is limiting Pawl's requests", host)
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout:
		failure = step.Transient("GitHostUnavailable", "%s answers %d (%s)", host, code, words)
	case code < http.StatusMultipleChoices:
		failure = step.Transient("GitHostUnavailable", "the answer from %s cannot be read: check the endpoint and type in %s", host, secret)
	case code < http.StatusBadRequest:
		failure = step.Permanent("InvalidCredentials", "%s redirects elsewhere: put the URL that it redirects to in the endpoint of %s", host, secret)
	case code == http.StatusUnauthorized:
		failure = step.Permanent("GitHostDenied", "%s does not accept the token in %s: replace it with a valid one", host, secret)
	case code == http.StatusForbidden:
		failure = step.Permanent("GitHostDenied", "the token in %s may not %s on %s (%s): use one that may, or grant the right and replay", secret, c.Purpose, host, words)
	default:
		failure = step.Permanent("GitHostRefused", "%s refuses to %s (%d: %s)", host, c.Purpose, code, words)
	}
	failure.RetryAfter = step.RetryAfter(response.Header)
	failure.Refused = response.StatusCode >= http.StatusMultipleChoices && response.StatusCode < http.StatusInternalServerError
	return failure
}
