package git

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/text"
)

const maxAnswer = 8 << 20

// HTTPClient returns a client that follows no redirect, so a repo's old location cannot pass for its present one.
func (c Credentials) HTTPClient() *http.Client {
	breaker := httpclient.Breaker{Next: c.authorities.SharedTransport(), Credential: c.quota(), RateLimit: rateLimitOf}
	if c.isGitHub() {
		breaker.Next = revalidator{writePacer{breaker.Next, breaker.Credential}, breaker.Credential}
	}
	return httpclient.New(recorder{breaker})
}

func (c Credentials) isGitHub() bool { return c.Type == "github" }

// quota identifies what the host counts the requests of. An App's tokens change, but its quota does not.
func (c Credentials) quota() string {
	if c.App != nil {
		return c.Digest("quota", c.Endpoint, strconv.FormatInt(c.App.Installation, 10))
	}
	return c.Digest("quota", c.Endpoint)
}

func rateLimitOf(response *http.Response, body []byte) (time.Duration, bool) {
	message := (&exchange{response: response, errorBody: body}).message()
	return rateLimitDelay(response.Header, message), isRateLimit(response, message)
}

// GitHub asks for a second between writes when there are many, and allows 80 in a minute. The burst is within that,
// and is enough for a new repo.
const writeInterval, writeBurst = time.Second, 15

var writeRates sync.Map // quota → *rate.Limiter

// writePacer spaces the writes that a worker makes with one credential.
type writePacer struct {
	http.RoundTripper
	quota string
}

func (p writePacer) RoundTrip(request *http.Request) (*http.Response, error) {
	isSignIn := strings.HasSuffix(request.URL.Path, "/access_tokens")
	if ctx := request.Context(); limiter.CallerOf(ctx) != nil && request.Method != http.MethodGet && !isSignIn {
		writes, _ := writeRates.LoadOrStore(p.quota, rate.NewLimiter(rate.Every(writeInterval), writeBurst))
		time.Sleep(writes.(*rate.Limiter).Reserve().Delay()) // A second at most, since the steps take turns.
	}
	return p.RoundTripper.RoundTrip(request)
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
