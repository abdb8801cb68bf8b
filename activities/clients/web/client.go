package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/cache"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// maxReply is the limit of a reply's body, after any decompression.
	maxReply = 1 << 20

	// A burst of new objects must not swamp an API, and an API that hangs must not take all of a worker's time.
	requestsPerURL = 8
)

// Client shares connections and tokens between steps. The zero value is ready for use.
type Client struct {
	// Limiter bounds the requests to each connection's URL.
	Limiter limiter.PerHost

	tokens *cache.Expiring
	once   sync.Once
}

// Reply is an answer. Its code is 0 if there was none from the API.
type Reply struct {
	Code int
	Form Form
	// Body is decoded if it is JSON, and otherwise text.
	Body any
}

// Finished reports whether the server is done with the request. A gateway may give up while the server works on.
func (r Reply) Finished() bool {
	return r.Code != 0 && r.Code != http.StatusBadGateway && r.Code != http.StatusGatewayTimeout
}

// Reserve waits for a slot at the connection's API, and returns the function that frees the slot.
func (w *Client) Reserve(ctx context.Context, c Connection) (func(), error) {
	done, err := w.Limiter.Acquire(ctx, c.URL, requestsPerURL)
	return done, limiter.Classify(err, "APIBusy", "the API at "+c.URL)
}

// Send returns an error for any reply but a success. ctx must have a deadline.
func (w *Client) Send(ctx context.Context, c Connection, r Request) (Reply, error) {
	w.once.Do(func() { w.tokens = cache.NewExpiring() })
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	reply, err := w.send(ctx, c, r, trace)
	if reply.Code == http.StatusUnauthorized && c.oauth != nil {
		w.tokens.Delete(c.tokenKey())
		reply, err = w.send(ctx, c, r, trace)
	}
	// While a host is down, the breaker answers in its place.
	if failure, ok := errors.AsType[*step.Failure](err); ok && !sent.Load() {
		failure.Refused = true
	}
	return reply, err
}

func (w *Client) send(ctx context.Context, c Connection, r Request, trace *httptrace.ClientTrace) (Reply, error) {
	request, err := r.build(c)
	if err != nil {
		return Reply{}, err
	}
	breaker := httpclient.Breaker{Next: c.authorities.SharedTransport(), Credential: text.Hash(c.secrets...)}
	client := httpclient.New(breaker)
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
	response, err := client.Do(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		return Reply{}, classifyNetworkError(c, r, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	reply := Reply{Code: response.StatusCode, Form: formOf(response.Header, body)}
	switch succeeded := reply.Code < http.StatusMultipleChoices; {
	case err != nil && succeeded:
		return reply, classifyNetworkError(c, r, err)
	case err != nil && reply.Code == http.StatusNotFound: // Only its body tells whose answer it is.
		return Reply{}, classifyNetworkError(c, r, err)
	case len(body) > maxReply && succeeded && reply.Form != FormPage:
		return reply, step.Permanent("TooLarge",
			"the reply to %s is over the limit of %d MiB: ask for less, as with a query", r, maxReply>>20)
	case r.isForeign(reply, body):
		return Reply{}, foreignAnswer(c, r, reply)
	}
	if content := text.Trim(string(body)); content != "" && utiljson.Unmarshal([]byte(content), &reply.Body) != nil {
		reply.Body = content
	}
	if reply.Code >= http.StatusMultipleChoices {
		return reply, classifyStatus(c, r, response, body)
	}
	return reply, nil
}

func (c Connection) tokenKey() string {
	parts := []string{c.oauth.TokenURL, c.oauth.ClientID, c.oauth.ClientSecret}
	return strings.Join(append(parts, c.oauth.Scopes...), "\n")
}

func (w *Client) token(ctx context.Context, client *http.Client, c Connection) (string, error) {
	if known, ok := w.tokens.Get(c.tokenKey()); ok {
		return known.(string), nil
	}
	token, err := c.oauth.Token(context.WithValue(step.AsRead(ctx), oauth2.HTTPClient, client))
	if errors.Is(err, context.Canceled) {
		return "", err
	}
	if err != nil {
		cause := "it gives no token"
		if answer, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
			code := text.Line(text.Redact(answer.ErrorCode, c.secrets...), 60)
			cause = fmt.Sprintf("it answers %d %s", answer.Response.StatusCode, code)
		} else if step.NeverSent(err) || ctx.Err() != nil {
			cause = step.NetworkCause(err)
		}
		return "", step.Transient("SignInFailed", "cannot sign in at %s (%s): check tokenURL, clientID and "+
			"clientSecret in %s", c.oauth.TokenURL, text.Trim(cause), c.Secret).AsRefused()
	}
	life := 5 * time.Minute
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry) * 3 / 4
	}
	w.tokens.Set(c.tokenKey(), token.AccessToken, life)
	return token.AccessToken, nil
}

const maxMessage = 200

func classifyNetworkError(c Connection, r Request, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	failure := step.Transient("APIUnavailable", "%s at %s got no answer: %s",
		r, c.URL, text.Redact(step.NetworkCause(err), c.secrets...))
	failure.Refused = step.NeverSent(err)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		failure.Message = fmt.Sprintf("the certificate of %s is not trusted: if a private CA signed it, add that to "+
			"%s as ca.crt", c.URL, c.Secret)
	}
	return failure
}

// classifyStatus turns an answer with a status of 300 or above into a failure.
func classifyStatus(c Connection, r Request, response *http.Response, body []byte) error {
	code := response.StatusCode
	answered := fmt.Sprintf("%s at %s was answered with %d %s", r, c.URL, code, http.StatusText(code))
	var failure *step.Failure
	switch {
	case code < http.StatusBadRequest:
		failure = step.Permanent("APIRedirected", "%s, and Pawl follows no redirect: correct the path, or "+
			"the url in %s", answered, c.Secret)
		if code != http.StatusMovedPermanently && code != http.StatusPermanentRedirect {
			failure.Class = step.ClassTransient // A gateway may send everyone to a login page for a while.
		}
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
		message := text.Line(text.Redact(string(body), c.secrets...), maxMessage)
		failure = step.Permanent("APIRefused", "%s: %s", answered, message)
	}
	failure.Refused, failure.RetryAfter = code < http.StatusInternalServerError, step.RetryAfter(response.Header)
	return failure
}
