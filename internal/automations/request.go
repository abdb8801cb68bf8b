package automations

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
)

// A step cannot set these headers: they come from the connection or the request.
var reservedHeaders = []string{"Host", "Authorization", "Content-Length", "Transfer-Encoding", "Connection"}

var defaultMethods = map[string]string{
	"look": http.MethodGet, "create": http.MethodPost, "update": http.MethodPut, "delete": http.MethodDelete,
	"send": http.MethodPost,
}

func requestTemplates(request string, variables ...string) []template {
	field := "http." + request + "."
	return []template{
		{field + "path", asURLPath, variables}, {field + "query", asText, variables},
		{field + "headers", asText, variables}, {field + "body", asBody, variables},
	}
}

// Request returns one of an http step's requests, and its method. It is nil if the step has none of that name.
func (s *Step) Request(name string) (*v1alpha1.HTTPRequest, string) {
	requests := map[string]*v1alpha1.HTTPRequest{
		"create": s.HTTP.Create, "update": s.HTTP.Update, "delete": s.HTTP.Delete, "send": s.HTTP.Send,
	}
	if !s.Sends() {
		requests["look"] = &s.HTTP.Look.HTTPRequest
	}
	if request := requests[name]; request != nil {
		return request, cmp.Or(request.Method, defaultMethods[name])
	}
	return nil, ""
}

// Sends reports whether the step is a request with nothing to look for.
func (s *Step) Sends() bool { return s.Type == HTTP && s.HTTP.Send != nil }

// LooksByCreated reports whether the step can find its resource only by what its create has returned.
func (s *Step) LooksByCreated() bool { return s.ReadsIn("http.look").Below(VarCreated) != nil }

// formOfBody returns how to fill in the body in a field such as http.create.body.
// In a text, what an expression gives is escaped for the request's Content-Type.
func (s *Step) formOfBody(field string, body any) (form, error) {
	request, _ := s.Request(strings.Split(field, ".")[1])
	var media string
	for name, value := range request.Headers {
		if strings.EqualFold(name, "Content-Type") {
			media, _, _ = mime.ParseMediaType(value)
			if expr.Count(value) > 0 {
				return 0, invalid(s.Place(strings.TrimSuffix(field, "body")+"headers"),
					"Content-Type says how the body is escaped, so it takes no expression")
			}
		}
	}
	written, isText := body.(string)
	switch {
	case !isText, media == "", strings.HasSuffix(media, "json"), expr.IsLone(written):
		return asValue, nil
	case media == "application/x-www-form-urlencoded":
		return asForm, nil
	case strings.HasSuffix(media, "xml"), media == "text/html":
		return asMarkup, nil
	case media == "text/plain", expr.Count(written) == 0:
		return asText, nil
	}
	return 0, invalid(s.Place(field), "Pawl cannot escape a value for %s: write the body as a map, which is sent as "+
		"JSON, or as one expression", media)
}

// fieldsOfForm lets a form that is written as a text be compared with what an API shows, as any other body is.
func fieldsOfForm(encoded string) (any, error) {
	values, err := url.ParseQuery(strings.TrimSpace(encoded))
	if err != nil {
		return nil, errors.New("it is no form such as a=1&b=2: write a literal % as %25 and ; as %3B, or use a map")
	}
	fields := map[string]any{}
	for name, all := range values {
		fields[name] = all[0]
		if len(all) > 1 {
			fields[name] = Decoded(all)
		}
	}
	return fields, nil
}

func urlPiece(piece string, _ bool) (string, error) {
	// Some servers decode a path before they resolve it, and some drop what follows a ';'.
	for segment := range strings.SplitSeq(strings.ReplaceAll(piece, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." || piece == "." || piece == "" {
			return "", fmt.Errorf("%.60q would lead to another path", piece)
		}
	}
	return url.PathEscape(piece), nil
}

func (s *Step) checkHTTP() error {
	if s.Type != HTTP {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(defaultMethods)) {
		if err := s.checkRequest(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.HTTP.Outputs)), s.SecretNames()) {
		if !IsPlain(name) {
			return invalid(s.Place("http"),
				"%.60q cannot name an output: use up to 128 letters, digits, '_', '-' and '.'", name)
		}
	}
	results := append(s.ReadsIn("http.outputs"), s.ReadsIn("http.secrets")...)
	switch connection := s.HTTP.ConnectionRef.Name; {
	case expr.Count(connection) == 0 && len(validation.IsDNS1123Subdomain(connection)) > 0:
		return invalid(s.Place("http.connectionRef.name"), "%.100q cannot be the name of a Secret", connection)
	case s.LooksByCreated() && s.HTTP.Create == nil:
		return invalid(s.Place("http.look"), "it reads `created`, and the step has no create")
	case s.Sends() && (results.Below(VarFound) != nil || results.Below(VarCreated) != nil):
		return invalid(s.Place("http"), "send finds and creates nothing: take its outputs from `reply`")
	case !s.Sends() && results.Below(VarReply) != nil:
		return invalid(s.Place("http"), "only send has outputs from `reply`: take these from `found` or `created`")
	}
	return nil
}

func (s *Step) checkRequest(name string) error {
	request, method := s.Request(name)
	if request == nil {
		return nil
	}
	field, isWebhook := "http."+name, name == "send" && request.Path == ""
	switch {
	case !isWebhook && !strings.HasPrefix(request.Path, "/") || strings.HasPrefix(request.Path, "//"):
		return invalid(s.Place(field+".path"), "it must begin with one '/': the connection has the rest of the URL")
	case name == "look" && method != http.MethodGet && method != http.MethodPost:
		return invalid(s.Place(field+".method"),
			"a look also runs in a plan, and must change nothing: use GET, or POST for a search")
	case name == "update" && request.Body == nil:
		return invalid(s.Place(field+".body"), "it is missing, and tells when an update is due")
	}
	for _, header := range slices.Sorted(maps.Keys(request.Headers)) {
		if !plainName.MatchString(header) || slices.Contains(reservedHeaders, http.CanonicalHeaderKey(header)) {
			return invalid(s.Place(field+".headers"), "a step cannot set %.60q", header)
		}
	}
	return nil
}
