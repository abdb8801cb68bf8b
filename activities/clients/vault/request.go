package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// request is one call of Vault's API.
type request struct {
	method, path string
	query        url.Values
	body         map[string]any
	token        string
	// secrets are the values in the body that an error must not repeat.
	secrets []string
	// into, if set, takes the body of a successful answer, which then must have one.
	into any
	// loginChecks is set for a login. It says what to check if Vault refuses.
	loginChecks string
}

// answer is Vault's reply, which may come with an error.
type answer struct {
	header http.Header
	body   []byte
	err    error
	// foreign is set if something else than Vault has answered, such as a gateway in front of it.
	foreign bool
	// tokenInvalid is set if Vault refuses the token itself, and not just this call.
	tokenInvalid bool
}

func (a answer) decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(a.body))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// call sends a request with Pawl's token, and repeats it once if Vault refuses and a newer token is available.
func (c *Client) call(ctx context.Context, r request) (a answer, err error) {
	if r.token, err = c.tokens.token(ctx); err != nil {
		return a, notSent(err)
	}
	a = c.send(ctx, r)
	if a.isDenial() {
		next, err := c.tokens.replace(ctx, r.token, a.tokenInvalid)
		if err != nil {
			return a, notSent(err)
		}
		if next != r.token {
			r.token = next
			a = c.send(ctx, r)
		}
	}
	if r.method == http.MethodGet && a.isPlainNotFound() {
		return a, nil
	}
	return a, c.classifyError(a, r)
}

// notSent marks the failure to get a token: whatever became of the login, the call itself changed nothing.
func notSent(err error) error {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Refused = true
	}
	return err
}

// send makes a call, and finds out whether a denial is about the token.
func (c *Client) send(ctx context.Context, r request) answer {
	a := c.exchange(ctx, r)
	if a.isDenial() && r.token != "" {
		// OpenBao and older versions of Vault word both denials alike. But every valid token may list its mounts.
		probe := request{method: http.MethodGet, path: "sys/internal/ui/mounts", token: r.token}
		a.tokenInvalid = a.says("invalid token") || c.exchange(ctx, probe).isDenial()
	}
	return a
}

// exchange bypasses the library's higher calls. They share one token, take a missing mount for a missing secret,
// and let a 404 pass for a write's success.
func (c *Client) exchange(ctx context.Context, r request) answer {
	outgoing := c.api.NewRequest(r.method, "/v1/"+r.path)
	outgoing.ClientToken, outgoing.Params = r.token, r.query
	if r.body != nil {
		outgoing.BodyBytes, _ = json.Marshal(r.body) // It holds only plain values, and what was decoded from JSON.
	}
	c.writes.require(outgoing)
	response, err := c.api.RawRequestWithContext(ctx, outgoing) //nolint:staticcheck // No other call takes a token.
	if response == nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.timedOutAt.Store(time.Now().Unix())
		}
		return answer{err: err}
	}
	defer response.Body.Close()
	c.timedOutAt.Store(0)
	body, readErr := io.ReadAll(response.Body)
	c.writes.note(response.Header)
	a := answer{header: response.Header, body: body, err: cmp.Or(err, readErr)}
	if readErr == nil && !a.isVaults(response.StatusCode, r.into) {
		a.foreign, a.err = true, &api.ResponseError{StatusCode: response.StatusCode, RawError: true}
	}
	return a
}

// isVaults reports whether the answer has the form that Vault gives it. If so, a success is decoded into the value.
func (a answer) isVaults(code int, into any) bool {
	var body struct {
		RequestID *string  `json:"request_id"`
		Errors    []string `json:"errors"`
	}
	switch {
	case code == http.StatusNoContent:
		return into == nil
	case a.decode(&body) != nil:
		return false
	case code >= http.StatusBadRequest:
		return body.Errors != nil || body.RequestID != nil // The 404 for a deleted version has its metadata.
	}
	return body.RequestID != nil && (into == nil || a.decode(into) == nil)
}

const (
	reasonUnavailable = "VaultUnavailable"
	reasonDenied      = "VaultDenied"
	reasonMount       = "VaultMountUnusable"
)

var verbs = map[string]string{http.MethodGet: "read", http.MethodPut: "write", http.MethodDelete: "delete"}

// NotConfigured returns the failure of a step that needs a Vault on a worker that has none.
func NotConfigured() error {
	return step.Permanent("VaultNotConfigured", "this worker has no Vault configured: set VAULT_ADDR")
}

// status returns the HTTP status of a refusal, and otherwise 0.
func (a answer) status() int {
	if refusal, ok := errors.AsType[*api.ResponseError](a.err); ok {
		return refusal.StatusCode
	}
	return 0
}

// message returns Vault's own text about an error, which may repeat a secret.
func (a answer) message() string {
	if refusal, ok := errors.AsType[*api.ResponseError](a.err); ok && !refusal.RawError && len(refusal.Errors) > 0 {
		return strings.Join(refusal.Errors, "; ")
	}
	return http.StatusText(a.status())
}

func (a answer) says(part string) bool { return strings.Contains(a.message(), part) }

func (a answer) isDenial() bool { return a.status() == http.StatusForbidden && !a.foreign }

func (a answer) isPlainNotFound() bool {
	refusal, ok := errors.AsType[*api.ResponseError](a.err)
	return ok && refusal.StatusCode == http.StatusNotFound && !refusal.RawError && len(refusal.Errors) == 0
}

// classifyError turns the error of a call into a failure. A missing right or mount counts as transient,
// because nothing that the trigger watches changes when it is fixed.
func (c *Client) classifyError(a answer, r request) error {
	if a.err == nil || errors.Is(a.err, context.Canceled) {
		return a.err
	}
	if a.status() == 0 {
		return c.unreachable(a.err)
	}
	failure := c.classifyStatus(a, r)
	failure.RetryAfter = step.RetryAfter(a.header)
	failure.Refused = a.status() >= http.StatusBadRequest && a.status() < http.StatusInternalServerError
	return failure
}

func (c *Client) unreachable(err error) *step.Failure {
	advice := "check that it runs, and VAULT_ADDR"
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		advice = "set VAULT_CACERT to its CA's certificate, and VAULT_TLS_SERVER_NAME if it has another name"
	}
	failure := step.Transient(reasonUnavailable, "Vault at %s is unreachable (%s): %s",
		c.address, step.NetworkCause(err), advice)
	failure.Refused = step.NeverSent(err)
	return failure
}

// notVault repeats nothing of the body, in which a gateway may echo the request.
func (c *Client) notVault(a answer) *step.Failure {
	reason := reasonUnavailable
	if a.status() == http.StatusForbidden {
		reason = reasonDenied // A gateway may close some paths on purpose, such as sys/.
	}
	mediaType, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
	if len(a.body) == 0 {
		mediaType = "an empty body"
	}
	return step.Transient(reason, "what answers at %s is not Vault's API (%d with %s): check that Vault runs, "+
		"VAULT_ADDR, and any gateway in between", c.address, a.status(), text.Line(cmp.Or(mediaType, "a body"), 50))
}

func (c *Client) classifyStatus(a answer, r request) *step.Failure {
	message := text.Line(text.Redact(a.message(), append([]string{r.token}, r.secrets...)...), 200)
	switch code := a.status(); {
	case a.foreign && code < http.StatusInternalServerError && code != http.StatusTooManyRequests:
		return c.notVault(a)
	case r.loginChecks != "" && code <= http.StatusInternalServerError && code != http.StatusTooManyRequests:
		return signInFailure("Vault at %s refuses the login at %s (%s): %s",
			c.Identity(), r.path, message, r.loginChecks)
	case code == http.StatusForbidden && r.token == "":
		return step.Transient(reasonDenied, "Vault at %s needs a token: set VAULT_TOKEN, or --vault-auth", c.address)
	case a.tokenInvalid:
		return step.Transient(reasonDenied, "Vault at %s does not accept Pawl's token, which is wrong or has "+
			"expired: %s", c.address, c.tokens.advice())
	case code == http.StatusForbidden:
		return step.Transient(reasonDenied, "Vault at %s does not let Pawl %s %s: allow that in the policy of its "+
			"token", c.Identity(), verbs[r.method], r.path)
	case code == http.StatusNotFound && a.says("no handler for route"):
		return step.Transient(reasonMount, "Vault at %s has no engine for %s: mount one with "+
			"`vault secrets enable -path=MOUNT kv-v2`, or set --vault-mount", c.Identity(), r.path)
	case a.says("check-and-set"):
		return step.Raced("cannot write %s in Vault: someone else changed it at the same time", r.path)
	}
	return step.Transient(reasonUnavailable, "Vault at %s answers %d (%s)", c.address, a.status(), message)
}
