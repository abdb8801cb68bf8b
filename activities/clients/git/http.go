package git

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/text"
)

const maxAnswer = 8 << 20

// HTTPClient returns a client that follows no redirect, so a repo's old location cannot pass for its present one.
func (c Credentials) HTTPClient() *http.Client {
	return httpclient.New(recorder{c.authorities.SharedTransport()})
}

// exchange is what went over the wire for one call. Each client library wraps errors in its
// own way and drops parts of them, so errors are classified from the exchange.
type exchange struct {
	// credential is what the request signed in with.
	credential string
	response   *http.Response
	// errorBody is the body of an answer with a status of 300 or above.
	errorBody []byte
}

type exchangeKey struct{}

// recorder bounds the size of answers, and fills in the exchange in a request's context.
type recorder struct{ http.RoundTripper }

func (o recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := io.LimitReader(response.Body, maxAnswer)
	if seen, ok := request.Context().Value(exchangeKey{}).(*exchange); ok {
		seen.response = response
		_, seen.credential, _ = strings.Cut(request.Header.Get("Authorization"), " ")
		if response.StatusCode >= http.StatusMultipleChoices {
			seen.errorBody, _ = io.ReadAll(body) // The status says enough if the body breaks off.
			body = bytes.NewReader(seen.errorBody)
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

// Only the start of a host's message is shown, so only the start is searched for secrets.
const maxMessage = 400

// message returns the host's own message. Any other body, such as a proxy's error page, stays out.
func (e *exchange) message() string {
	var body map[string]any
	if json.Unmarshal(e.errorBody, &body) == nil {
		fields := []any{body["message"], body["errors"], body["error"], body["error_description"]}
		if message := flatten(fields); message != "" {
			return message
		}
	}
	return http.StatusText(e.response.StatusCode)
}

// flatten reads GitHub's lists of errors, and GitLab's maps from a field to its faults.
func flatten(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return value
	case []any:
		for _, element := range value {
			parts = append(parts, flatten(element))
		}
	case map[string]any:
		if message, ok := value["message"].(string); ok {
			return message
		}
		for _, field := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, field+" "+flatten(value[field]))
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func redact(message string, secrets ...string) string {
	return text.RedactEchoes(message[:min(len(message), maxMessage)], secrets...)
}
