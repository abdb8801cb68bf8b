package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/cache"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/turns"
)

const (
	// maxReply is the limit of a reply's body, after any decompression.
	maxReply = 1 << 20

	// A burst of new objects must not swamp an API, nor one that hangs take all of a worker's time.
	requestsPerURL = 8
)

// Client shares connections and tokens between steps. The zero value is ready for use.
type Client struct {
	// Turns has a line for each connection's URL.
	Turns turns.Lines

	tokens *cache.Expiring
	once   sync.Once
}

// Reply is an answer. Its code is 0 if there was none.
type Reply struct {
	Code int
	// Body is decoded if it is JSON, and otherwise text.
	Body any
}

// Over reports whether the server is known to be done with the request. A gateway may give up on one that goes on.
func (r Reply) Over() bool {
	return r.Code != 0 && r.Code != http.StatusBadGateway && r.Code != http.StatusGatewayTimeout
}

// Reserve waits for a turn at the connection's API, and returns the function that ends it.
func (w *Client) Reserve(ctx context.Context, c Connection) (func(), error) {
	done, err := w.Turns.Wait(ctx, c.URL, requestsPerURL)
	return done, turns.SortError(err, "APIBusy", "the API at "+c.URL)
}

// Send returns an error for any reply but a success. ctx must have a deadline.
func (w *Client) Send(ctx context.Context, c Connection, r Request) (Reply, error) {
	w.once.Do(func() { w.tokens = cache.NewExpiring() })
	reply, err := w.send(ctx, c, r)
	if reply.Code == http.StatusUnauthorized && c.oauth != nil {
		w.tokens.Delete(c.tokenKey())
		return w.send(ctx, c, r)
	}
	return reply, err
}

func (w *Client) send(ctx context.Context, c Connection, r Request) (Reply, error) {
	request, err := r.build(c)
	if err != nil {
		return Reply{}, err
	}
	client := httpclient.New(c.authorities.SharedTransport())
	if c.oauth != nil {
		token, err := w.token(ctx, client, c)
		if err != nil {
			return Reply{}, err
		}
		c.header, c.value, c.secrets = "Authorization", "Bearer "+token, append([]string{token}, c.secrets...)
	}
	if c.header != "" {
		request.Header.Set(c.header, c.value)
	}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return Reply{}, unanswered(c, r, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	reply := Reply{Code: response.StatusCode}
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return reply, complaint(c, r, response, body)
	case err != nil:
		return reply, unanswered(c, r, err)
	case len(body) > maxReply:
		return reply, step.Permanent("TooLarge", "the reply to %s is over the limit of %d MiB: ask for less, as with a query", r, maxReply>>20)
	}
	if content := text.Trim(string(body)); content != "" && utiljson.Unmarshal([]byte(content), &reply.Body) != nil {
		reply.Body = content
	}
	return reply, nil
}

func (c Connection) tokenKey() string {
	return strings.Join(append([]string{c.oauth.TokenURL, c.oauth.ClientID, c.oauth.ClientSecret}, c.oauth.Scopes...), "\n")
}

func (w *Client) token(ctx context.Context, client *http.Client, c Connection) (string, error) {
	if known, ok := w.tokens.Get(c.tokenKey()); ok {
		return known.(string), nil
	}
	token, err := c.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if errors.Is(err, context.Canceled) {
		return "", err
	}
	if err != nil {
		cause := "it gives no token"
		if answer, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
			cause = fmt.Sprintf("it answers %d %s", answer.Response.StatusCode, text.Line(text.Redact(answer.ErrorCode, c.secrets...), 60))
		} else if step.NeverSent(err) || ctx.Err() != nil {
			cause = step.NetworkCause(err)
		}
		return "", step.Transient("SignInFailed", "cannot sign in at %s (%s): check tokenURL, clientID and clientSecret in %s", c.oauth.TokenURL, text.Trim(cause), c.Secret).AsRefused()
	}
	life := 5 * time.Minute
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry) * 3 / 4
	}
	w.tokens.Set(c.tokenKey(), token.AccessToken, life)
	return token.AccessToken, nil
}
