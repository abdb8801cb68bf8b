package vault

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

const (
	reasonUnavailable = "VaultUnavailable"
	reasonRaced       = "ConcurrentChange"
	reasonMount       = "VaultMountUnusable"
)

func isPlainNotFound(err error) bool {
	answer, ok := errors.AsType[*api.ResponseError](err)
	return ok && answer.StatusCode == http.StatusNotFound && !answer.RawError && len(answer.Errors) == 0
}

// sortError turns the error of a call into a failure. A missing right or mount counts as transient,
// because nothing that the trigger watches changes when it is mended.
func (c *Client) sortError(err error, response *api.Response, verb, path string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	answer, answered := errors.AsType[*api.ResponseError](err)
	if !answered {
		failure := step.Transient(reasonUnavailable, "Vault at %s is unreachable (%s): check that it runs, and VAULT_ADDR", c.address, step.NetworkCause(err))
		failure.Refused = step.NeverSent(err)
		return failure
	}
	words := http.StatusText(answer.StatusCode)
	if !answer.RawError && len(answer.Errors) > 0 {
		words = text.Line(text.Redact(strings.Join(answer.Errors, "; "), c.api.Token()), 200)
	}
	var failure *step.Failure
	switch code := answer.StatusCode; {
	case code == http.StatusForbidden && c.api.Token() == "":
		failure = step.Transient("VaultDenied", "Vault at %s needs a token: set VAULT_TOKEN", c.address)
	case code == http.StatusForbidden && strings.Contains(words, "invalid token"):
		failure = step.Transient("VaultDenied", "Vault at %s does not accept Pawl's token, which is wrong or has expired: set VAULT_TOKEN to a valid one", c.address)
	case code == http.StatusForbidden:
		failure = step.Transient("VaultDenied", "Vault at %s does not let Pawl %s %s: allow that in the policy of its token", c.address, verb, path)
	case code == http.StatusNotFound && strings.Contains(words, "no handler for route"):
		failure = step.Transient(reasonMount, "Vault at %s has no engine for %s: mount one with `vault secrets enable -path=MOUNT kv-v2`, or set --vault-mount", c.address, path)
	case strings.Contains(words, "check-and-set"):
		failure = step.Transient(reasonRaced, "cannot write %s in Vault: someone else changed it at the same time", path)
	default:
		failure = step.Transient(reasonUnavailable, "Vault at %s answers %d (%s)", c.address, code, words)
	}
	if response != nil {
		failure.RetryAfter = step.RetryAfter(response.Header)
	}
	failure.Refused = answer.StatusCode < http.StatusInternalServerError
	return failure
}
