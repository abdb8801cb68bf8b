package git

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// classifyError turns the error of a call into a failure. response is nil if there was none,
// and message is the host's own, without secrets.
func (a API[C]) classifyError(err error, purpose string, response *http.Response, message string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	host, secret := a.Product+" at "+a.Credentials.Endpoint, a.Credentials.Secret
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return step.Transient("GitHostUnavailable", "the certificate of %s is not trusted (%s): "+
			"if a private CA signed it, put that under \"ca.crt\" in %s",
			host, strings.TrimPrefix(step.NetworkCause(untrusted.Err), "x509: "), secret).AsRefused()
	}
	if response == nil {
		failure := step.Transient("GitHostUnavailable", "%s is unreachable (%s): check that it runs, and the "+
			"endpoint in %s", host, step.NetworkCause(err), secret)
		failure.Refused = step.NeverSent(err)
		return failure
	}
	var failure *step.Failure
	code, signIn := response.StatusCode, a.Credentials.signIn()
	switch {
	case isRateLimit(response, message):
		failure = step.Transient("GitHostRateLimited", "%s is limiting Pawl's requests", host)
		failure.RetryAfter = rateLimitDelay(response.Header, message)
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout:
		failure = step.Transient("GitHostUnavailable", "%s answers %d (%s)", host, code, message)
	case code < http.StatusMultipleChoices:
		failure = step.Transient("GitHostUnavailable",
			"the answer from %s cannot be read: check the endpoint and type in %s", host, secret)
	case code < http.StatusBadRequest:
		failure = step.Permanent("InvalidCredentials",
			"%s redirects elsewhere: put the URL that it redirects to in the endpoint of %s", host, secret)
	case code == http.StatusUnauthorized:
		failure = step.Permanent("GitHostDenied", "%s does not accept %s: replace it with a valid one", host, signIn)
	case code == http.StatusForbidden:
		failure = a.Denied(purpose, message)
	default:
		failure = step.Permanent("GitHostRefused", "%s refuses to %s (%d: %s)", host, purpose, code, message)
	}
	failure.RetryAfter = max(failure.RetryAfter, step.RetryAfter(response.Header))
	failure.Refused = code >= http.StatusMultipleChoices && code < http.StatusInternalServerError
	return failure
}

// Denied returns the failure of a valid sign-in that lacks a right.
func (a API[C]) Denied(purpose, cause string) *step.Failure {
	return step.Refusal("GitHostDenied", "%s may not %s on %s at %s (%s): use one that may, or grant the right and "+
		"replay", a.Credentials.signIn(), purpose, a.Product, a.Credentials.Endpoint, cause)
}

// ReasonProtected is the reason of a commit that a rule of the repo refuses.
const ReasonProtected = "BranchProtected"

// Protected returns the failure of a commit that a rule of the repo refuses. Rule is as in "a push rule".
func (a API[C]) Protected(repo *Repo, branch, rule string, answer Answer) error {
	return step.Refusal(ReasonProtected, "%s on %s refuses Pawl's commit to the branch %s of repo %s (%s): change the "+
		"rule, or exempt the account of %s from it, and replay",
		rule, a.Product, branch, repo.Location, answer.quote, a.Credentials.signIn())
}

// isRateLimit also knows GitHub's limits, which may come as 403.
func isRateLimit(response *http.Response, message string) bool {
	limited := response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0" ||
		strings.Contains(strings.ToLower(message), "rate limit")
	code := response.StatusCode
	return code == http.StatusTooManyRequests || (code == http.StatusForbidden && limited)
}

// rateLimitDelay returns how long a host that limits requests wants Pawl to wait.
func rateLimitDelay(header http.Header, message string) time.Duration {
	if asked := step.RetryAfter(header); asked > 0 {
		return asked
	}
	for _, prefix := range []string{"RateLimit-", "X-RateLimit-"} {
		// The reset is sent with every answer, and counts only once the quota is spent.
		reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return min(max(time.Until(time.Unix(reset, 0)), 0)+time.Second, time.Hour)
		}
	}
	if strings.Contains(message, "secondary rate limit") {
		return time.Minute // The least that GitHub allows when it names no time.
	}
	return 0
}

// Unsupported returns the failure for something that the spec asks for and the host does not have.
func Unsupported(product, feature, advice string) error {
	return step.Refusal("Unsupported", "%s has no %s: %s", product, feature, advice)
}

// NoOwner returns the failure of a create under an owner that the host does not show. Kind is as in "group".
func (a API[C]) NoOwner(kind string, location Location) error {
	return step.Refusal("GitHostRefused", "%s at %s has no %s %q that %s can see: correct the repo's path, or create "+
		"the %[3]s and replay", a.Product, a.Credentials.Endpoint, kind, location.Path, a.Credentials.signIn())
}

// BadName explains a host's refusal of a repo's name.
func BadName(err error) error { return step.Refusal("InvalidSpec", "%v. Choose another repoName", err) }

// NameTaken explains a host's refusal of a duplicate. An overlapping attempt may have created the repo,
// so the intent stays on record, and the retry finds out.
func NameTaken(err error) error {
	return step.Transient("Conflict",
		"%v. If that lasts, the name is taken by something that the token cannot see: choose another repoName", err)
}

// CommitRaced returns the failure of a commit that was refused because another came first.
func CommitRaced(repo *Repo) error {
	return step.Raced("someone else committed to repo %s at the same time", repo.Location).AsRefused()
}

// moved returns the failure of a call to a repo that is no longer where it was a moment ago.
func moved(repo *Repo) error {
	return step.Raced("repo %s was moved or deleted while Pawl was editing it", repo.Location).AsRefused()
}
