package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// request is one call of Vault's API.
type request struct {
	method, path string
	query        url.Values
	body         map[string]any
	token        string
	// secrets are what the body holds that an error must not repeat.
	secrets []string
	// loginChecks is set for a login, to what may be wrong if it is refused.
	loginChecks string
}

// answer is Vault's reply, which may come with an error.
type answer struct {
	header http.Header
	body   []byte
	err    error
}

func (a answer) decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(a.body))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// call sends a request with Pawl's token, and once more if that is refused and there is a better one.
func (c *Client) call(ctx context.Context, r request) (a answer, err error) {
	if r.token, err = c.tokens.token(ctx); err != nil {
		return a, notSent(err)
	}
	if a = c.send(ctx, r); a.status() == http.StatusForbidden {
		next, err := c.tokens.replace(ctx, r.token, a.says(invalidToken))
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
	return a, c.sortError(a, r)
}

// notSent marks the failure to get a token: whatever became of the login, the call itself changed nothing.
func notSent(err error) error {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Refused = true
	}
	return err
}

// send bypasses the library's higher calls. They share one token, take a missing mount for a missing secret,
// and let a 404 pass for a write's success.
func (c *Client) send(ctx context.Context, r request) (a answer) {
	outgoing := c.api.NewRequest(r.method, "/v1/"+r.path)
	outgoing.ClientToken, outgoing.Params = r.token, r.query
	if r.body != nil {
		if outgoing.BodyBytes, a.err = json.Marshal(r.body); a.err != nil {
			return a
		}
	}
	response, err := c.api.RawRequestWithContext(ctx, outgoing) //nolint:staticcheck // No other call takes a token of its own.
	if response == nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.silentSince.Store(time.Now().Unix())
		}
		return answer{err: err}
	}
	defer response.Body.Close()
	c.silentSince.Store(0)
	a = answer{header: response.Header, err: err}
	if a.body, err = io.ReadAll(response.Body); a.err == nil {
		a.err = err
	}
	return a
}
