package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Webhook is a connection whose URL is itself a secret. The URL may have a query.
type Webhook struct {
	// origin leads to the host, and has the way to sign in.
	origin     Connection
	host, path string
	query      map[string]string
}

// ParseWebhook is ParseConnection for a Webhook.
func ParseWebhook(ref object.Ref, data map[string][]byte) (Webhook, error) {
	secret := httpclient.Secret{Ref: ref, Data: data}
	invalid := secret.Invalid("url", "must be one URL such as https://hooks.example.com/abc, with no user, "+
		"fragment or repeated parameter")
	written := secret.Value("url")
	base, rawQuery, _ := strings.Cut(written, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || !isBaseURL(base) || strings.ContainsAny(written, "# \r\n") {
		return Webhook{}, invalid
	}
	parsed, _ := url.Parse(base) // isBaseURL has parsed it.
	h := Webhook{host: parsed.Hostname(), path: parsed.EscapedPath(), query: map[string]string{}}
	for name, values := range query {
		if len(values) > 1 {
			return Webhook{}, invalid
		}
		h.query[name] = values[0]
	}
	data = maps.Clone(data)
	data["url"] = []byte(parsed.Scheme + "://" + parsed.Host)
	if h.origin, err = ParseConnection(ref, data); err != nil {
		return Webhook{}, err
	}
	// That also gives each webhook of a host a rate limit of its own.
	h.origin.secrets = append(h.origin.secrets, written)
	if _, err := h.locate(Request{}).build(h.origin); err != nil {
		return Webhook{}, invalid
	}
	return h, nil
}

// Origin returns the connection to the webhook's host, which holds no part of its path.
func (h Webhook) Origin() Connection { return h.origin }

// locate turns a request whose path is empty, or below the webhook's, into a request to the host.
func (h Webhook) locate(r Request) Request {
	path := h.path
	if r.Path != "" || path == "" {
		path = strings.TrimRight(path, "/") + "/" + strings.TrimPrefix(r.Path, "/")
	}
	query := maps.Clone(h.query)
	maps.Copy(query, r.Query)
	r.Path, r.Query, r.Confidential = path, query, true
	return r
}

// Call is Send for a Webhook. No error has any part of the URL, or of a reply, which may repeat the URL.
func (w *Client) Call(ctx context.Context, h Webhook, r Request) (Reply, error) {
	reply, err := w.Send(ctx, h.origin, h.locate(r))
	failure, classified := errors.AsType[*step.Failure](err)
	if err == nil || errors.Is(err, context.Canceled) {
		return reply, err
	}
	if !classified {
		return reply, step.Transient("InternalError", "cannot build the request to the url in %s", h.origin.Secret)
	}
	hidden := *failure
	hidden.Message = "the url in " + h.origin.Secret.String() + " " + h.explain(reply, failure)
	return reply, &hidden
}

// explain completes a sentence about the URL.
func (h Webhook) explain(reply Reply, failure *step.Failure) string {
	_, cause, isNetwork := strings.Cut(failure.Message, " got no answer: ")
	switch {
	case reply.Code >= http.StatusMultipleChoices:
		return strings.TrimSpace(fmt.Sprintf("answers %d %s", reply.Code, http.StatusText(reply.Code)))
	case isNetwork:
		return "gives no answer (" + text.Redact(cause, h.host) + ")"
	case failure.Reason == "APIUnavailable":
		return "has a certificate that is not trusted: if a private CA signed it, add that as ca.crt"
	case failure.Reason == "SignInFailed":
		return "needs a sign-in, which fails: check tokenURL, clientID and clientSecret"
	}
	return "gives an answer that is not an API's own, such as a web page: check it, and any gateway or login before it"
}
