package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// maxKeptBody has room for an API's message. A longer body is a page, which no status shows.
	maxKeptBody = 4 << 10
	// A request that gave up sooner than this says more about its own timeout than about the host.
	shortestHang = 5 * time.Second
)

// Breaker is a transport that sends only probes to a host or URL that is down, and nothing with a credential that is
// rate limited. Other requests get the last real answer, so each client classifies an outage in its own words.
// The state is the worker's, and comes with the request's context.
type Breaker struct {
	Next http.RoundTripper
	// Credential identifies whose quota a request uses. The default is its Authorization header.
	Credential string
	// RateLimit reports whether a 403 or 429 is a rate limit, and how long it lasts. The default knows 429 and
	// Retry-After. Body is only the start of the body.
	RateLimit func(response *http.Response, body []byte) (time.Duration, bool)
	// Relayed, if set, reports whether a 5xx with that body tells of a server behind the host, which itself works.
	Relayed func(body []byte) bool
}

// RoundTrip implements http.RoundTripper.
func (b Breaker) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := guardWrite(request); err != nil {
		return nil, err
	}
	caller := limiter.CallerOf(request.Context())
	if caller == nil {
		return b.Next.RoundTrip(request)
	}
	origin := request.URL.Scheme + "://" + request.URL.Host
	route := limiter.Scope{Key: request.Method + " " + origin + request.URL.EscapedPath()}
	host := limiter.Scope{Key: origin, Part: route.Key}
	quota := limiter.Scope{Key: origin + " " + text.Hash(cmp.Or(b.Credential, request.Header.Get("Authorization")))}
	if last, isOpen := caller.Admit(request.Context(), quota, host, route).(*answer); isOpen {
		if request.Body != nil {
			_ = request.Body.Close() // Nothing was read.
		}
		return last.repeat(request)
	}
	sent := time.Now()
	response, err := b.Next.RoundTrip(request)
	if err != nil {
		if outage := outageOf(request.Context(), err, sent); outage != nil {
			caller.Failed(&answer{err: outage}, 0, host, route)
		}
		return nil, err
	}
	var kept *answer
	var wasOpen bool
	if b.isDown(response) {
		kept = keep(request, response, step.RetryAfter(response.Header))
		wasOpen = caller.Failed(kept, 0, host, route)
	} else if pause, limited := b.rateLimit(response); limited {
		kept = keep(request, response, pause)
		caller.Succeeded(host, route)
		wasOpen = caller.Failed(kept, pause, quota)
	} else {
		caller.Succeeded(quota, host, route)
	}
	if !wasOpen {
		return response, nil
	}
	// An object's message must not depend on whether its request was the probe.
	_ = response.Body.Close() // All that is needed was read.
	return kept.repeat(request)
}

// guardWrite refuses a write in a read-only context. Every client of an outside system sends through a Breaker.
func guardWrite(request *http.Request) error {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return nil
	}
	err := step.GuardWrite(request.Context())
	if err != nil && request.Body != nil {
		_ = request.Body.Close() // Nothing was read.
	}
	return err
}

func (b Breaker) isDown(response *http.Response) bool {
	return response.StatusCode >= http.StatusInternalServerError && (b.Relayed == nil || !b.Relayed(peek(response)))
}

func (b Breaker) rateLimit(response *http.Response) (time.Duration, bool) {
	tooMany := response.StatusCode == http.StatusTooManyRequests
	if b.RateLimit != nil && (tooMany || response.StatusCode == http.StatusForbidden) {
		return b.RateLimit(response, peek(response))
	}
	return step.RetryAfter(response.Header), tooMany
}

// outageOf returns the error to repeat to others, or nil if the cause may be the client's own, such as its CA.
func outageOf(ctx context.Context, err error, sent time.Time) error {
	network, _ := errors.AsType[net.Error](err)
	deadline, bounded := ctx.Deadline()
	if network != nil && network.Timeout() || bounded && time.Now().After(deadline) {
		if time.Since(sent) < shortestHang {
			return nil
		}
		return context.DeadlineExceeded
	}
	operation, _ := errors.AsType[*net.OpError](err)
	isTLSAlert := operation != nil && operation.Op == "remote error"
	if ctx.Err() != nil || isTLSAlert || operation == nil && !errors.Is(err, io.EOF) {
		return nil //nolint:nilerr // The caller keeps its own error.
	}
	return err
}

// answer is a response or an error that can be given to any object.
type answer struct {
	err    error
	code   int
	header http.Header
	body   string
	// retryAt is when the host wants the next request.
	retryAt time.Time
}

// keep copies a response without what it may echo of the request's secrets. Only the sender could redact a write's.
func keep(request *http.Request, response *http.Response, pause time.Duration) *answer {
	kept := &answer{code: response.StatusCode, header: response.Header.Clone(), retryAt: time.Now().Add(pause)}
	kept.header.Del("Content-Length")
	kept.header.Del("Set-Cookie")
	if body := peek(response); request.Method == http.MethodGet && len(body) < maxKeptBody {
		var secrets []string
		for name := range request.Header {
			if value := request.Header.Get(name); !isPublicHeader(name) {
				secrets = append(secrets, value[strings.LastIndex(value, " ")+1:])
			}
		}
		kept.body = text.RedactEchoes(string(body), secrets...)
	}
	return kept
}

func isPublicHeader(name string) bool {
	switch name {
	case "Accept", "Content-Type", "User-Agent", "X-Vault-Request", "X-Github-Api-Version":
		return true
	}
	return false
}

// peek returns the start of a body, and leaves all of it to be read.
func peek(response *http.Response) []byte {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxKeptBody)) // The status says enough if it breaks off.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return start
}

func (a *answer) repeat(request *http.Request) (*http.Response, error) {
	if a.err != nil {
		return nil, a.err
	}
	header := a.header.Clone()
	header.Set("Retry-After", strconv.Itoa(int(math.Ceil(max(time.Until(a.retryAt), 0).Seconds()))))
	return &http.Response{
		Status: strconv.Itoa(a.code) + " " + http.StatusText(a.code), StatusCode: a.code, Header: header,
		Body: io.NopCloser(strings.NewReader(a.body)), ContentLength: int64(len(a.body)), Request: request,
	}, nil
}
