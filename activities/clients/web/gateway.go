package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Form is what the body of an answer is written in. It is stored.
type Form string

// The forms.
const (
	FormJSON  Form = "JSON"
	FormText  Form = "plain text"
	FormEmpty Form = "no body"
	FormPage  Form = "a web page"
)

// noRoute is what ingress-nginx's default backend and Kong answer when they know no such API.
var noRoute = []string{"default backend - 404", "no Route matched with those values"}

func formOf(header http.Header, body []byte) Form {
	content := text.Trim(string(body))
	// Some frameworks label all text as HTML, so the label alone proves nothing.
	labelled := strings.Contains(strings.ToLower(header.Get("Content-Type")), "html") && strings.HasPrefix(content, "<")
	switch {
	case content == "":
		return FormEmpty
	case json.Valid([]byte(content)):
		return FormJSON
	case labelled || strings.HasPrefix(http.DetectContentType([]byte(content)), "text/html"):
		return FormPage
	}
	return FormText
}

// acceptsPages reports whether the request says that its API itself answers with web pages.
func (r Request) acceptsPages() bool { return strings.Contains(r.header("Accept"), "text/html") }

// isForeign reports whether a gateway or a login page has answered in the API's place.
// It leaves out redirects, 401, 429 and 5xx, which mean the same whoever sends them.
func (r Request) isForeign(reply Reply, body []byte) bool {
	switch class := reply.Code / 100; {
	case r.acceptsPages(), class != 2 && class != 4,
		reply.Code == http.StatusUnauthorized, reply.Code == http.StatusTooManyRequests:
		return false
	case reply.Form == FormPage:
		return true
	case class == 2:
		return r.NeedsJSON && reply.Form != FormJSON && reply.Code != http.StatusNoContent
	case reply.Code != http.StatusNotFound:
		return false
	}
	isQuoted := func(message string) bool { return strings.Contains(string(body), message) }
	isUnusual := r.Absence != "" && reply.Form != FormJSON && reply.Form != r.Absence
	return isUnusual || slices.ContainsFunc(noRoute, isQuoted)
}

// foreignAnswer never quotes the answer, since a login page may hold a token.
func foreignAnswer(c Connection, r Request, reply Reply) error {
	failure := step.Transient("UnexpectedAnswer", "%s at %s was answered with %d %s and %s, which is not the API's "+
		"own answer: check the url in %s, and any gateway or login in front of the API. If the API does answer so, "+
		"give the request the header Accept: application/json, text/html",
		r, c.URL, reply.Code, http.StatusText(reply.Code), reply.Form, c.Secret)
	failure.Refused = reply.Code >= http.StatusBadRequest
	return failure
}
