package web

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"pawl.dev/pawl/internal/core/step"
)

// Request is a call to a path below a connection's URL.
type Request struct {
	Method string
	// Path is escaped.
	Path           string
	Query, Headers map[string]string
	// Body is sent as the header Content-Type says, and by default as JSON. Nil sends none.
	Body any
	// Confidential is set if the request or its reply may hold a secret. No error then repeats the reply.
	Confidential bool
	// NeedsJSON is set if a success is of no use without a body in JSON.
	NeedsJSON bool
	// Absence, if it is known, is the form in which the API says that there is no such resource.
	// A 404 in another form than that or JSON comes from someone else.
	Absence Form
}

// Target returns the path with its query.
func (r Request) Target() string {
	query := url.Values{}
	for name, value := range r.Query {
		query.Set(name, value)
	}
	return strings.TrimSuffix(r.Path+"?"+query.Encode(), "?")
}

func (r Request) String() string { return strings.TrimSpace(r.Method + " " + r.Target()) }

// build refuses whatever could lead anywhere but below the connection's URL.
func (r Request) build(c Connection) (*http.Request, error) {
	decoded, err := url.PathUnescape(r.Path)
	segments := strings.Split(decoded, "/")
	escapes := slices.Contains(segments, ".") || slices.Contains(segments, "..")
	if err != nil || escapes || !strings.HasPrefix(r.Path, "/") || strings.ContainsAny(r.Path, "?#\\ ") {
		return nil, step.Refusal("InvalidSpec", "%.200q is not a path below the URL of %s: leave out '.', '..' and "+
			"spaces, and give a query under query", r.Path, c.Secret)
	}
	body, err := r.encodeBody()
	if err != nil {
		return nil, err
	}
	//nolint:noctx // Each attempt adds its own context.
	request, err := http.NewRequest(r.Method, c.URL+r.Target(), bytes.NewReader(body))
	if err != nil {
		return nil, step.Refusal("InvalidSpec", "%.200q cannot be part of a URL", r.Path)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "pawl")
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, step.Refusal("InvalidSpec",
				"the header %s would hold a line break or another control character", name)
		}
		request.Header.Set(name, value)
	}
	return request, nil
}
