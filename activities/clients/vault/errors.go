package vault

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	reasonUnavailable = "VaultUnavailable"
	reasonDenied      = "VaultDenied"
	reasonMount       = "VaultMountUnusable"
)

// invalidToken are the words that tell a token which Vault does not know from one that its policy denies.
const invalidToken = "invalid token"

var verbs = map[string]string{http.MethodGet: "read", http.MethodPut: "write", http.MethodDelete: "delete"}

// NotConfigured returns the failure of a step that needs a Vault on a worker that has none.
func NotConfigured() error {
	return step.Permanent("VaultNotConfigured", "this worker has no Vault configured: set VAULT_ADDR")
}

// status is that of an answer with an error, and otherwise 0.
func (a answer) status() int {
	if refusal, ok := errors.AsType[*api.ResponseError](a.err); ok {
		return refusal.StatusCode
	}
	return 0
}

// words are Vault's own about an error, and may repeat a secret.
func (a answer) words() string {
	if refusal, ok := errors.AsType[*api.ResponseError](a.err); ok && !refusal.RawError && len(refusal.Errors) > 0 {
		return strings.Join(refusal.Errors, "; ")
	}
	return http.StatusText(a.status())
}

func (a answer) says(part string) bool { return strings.Contains(a.words(), part) }

func (a answer) isPlainNotFound() bool {
	refusal, ok := errors.AsType[*api.ResponseError](a.err)
	return ok && refusal.StatusCode == http.StatusNotFound && !refusal.RawError && len(refusal.Errors) == 0
}

// sortError turns the error of a call into a failure. A missing right or mount counts as transient,
// because nothing that the trigger watches changes when it is mended.
func (c *Client) sortError(a answer, r request) error {
	if a.err == nil || errors.Is(a.err, context.Canceled) {
		return a.err
	}
	if a.status() == 0 {
		return c.unreachable(a.err)
	}
	failure := c.refusal(a, r)
	failure.RetryAfter = step.RetryAfter(a.header)
	failure.Refused = a.status() < http.StatusInternalServerError
	return failure
}

func (c *Client) unreachable(err error) *step.Failure {
	cure := "check that it runs, and VAULT_ADDR"
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		cure = "set VAULT_CACERT to its CA's certificate, and VAULT_TLS_SERVER_NAME if it has another name"
	}
	failure := step.Transient(reasonUnavailable, "Vault at %s is unreachable (%s): %s", c.address, step.NetworkCause(err), cure)
	failure.Refused = step.NeverSent(err)
	return failure
}

func (c *Client) refusal(a answer, r request) *step.Failure {
	words := text.Line(text.Redact(a.words(), append([]string{r.token}, r.secrets...)...), 200)
	switch code := a.status(); {
	case r.loginChecks != "" && code <= http.StatusInternalServerError && code != http.StatusTooManyRequests:
		return signInFailure("Vault at %s refuses the login at %s (%s): %s", c.Identity(), r.path, words, r.loginChecks)
	case code == http.StatusForbidden && r.token == "":
		return step.Transient(reasonDenied, "Vault at %s needs a token: set VAULT_TOKEN, or --vault-auth", c.address)
	case code == http.StatusForbidden && a.says(invalidToken):
		return step.Transient(reasonDenied, "Vault at %s does not accept Pawl's token, which is wrong or has expired: %s", c.address, c.tokens.cure())
	case code == http.StatusForbidden:
		return step.Transient(reasonDenied, "Vault at %s does not let Pawl %s %s: allow that in the policy of its token", c.Identity(), verbs[r.method], r.path)
	case code == http.StatusNotFound && a.says("no handler for route"):
		return step.Transient(reasonMount, "Vault at %s has no engine for %s: mount one with `vault secrets enable -path=MOUNT kv-v2`, or set --vault-mount", c.Identity(), r.path)
	case a.says("check-and-set"):
		return step.Raced("cannot write %s in Vault: someone else changed it at the same time", r.path)
	}
	return step.Transient(reasonUnavailable, "Vault at %s answers %d (%s)", c.address, a.status(), words)
}
