package kube

import (
	"fmt"
	"net/http"
	"strings"
)

// pageGuard turns a web page into an error. The API server sends none, and a gateway's 404 would pass for a deletion.
type pageGuard struct{ http.RoundTripper }

func guardAgainstPages(next http.RoundTripper) http.RoundTripper { return pageGuard{next} }

// RoundTrip implements http.RoundTripper.
func (g pageGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := g.RoundTripper.RoundTrip(r)
	if err != nil || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return response, err
	}
	// The API server redirects with a line of HTML, and client-go obeys the Retry-After of a 429 or a 5xx.
	code := response.StatusCode
	if class := code / 100; class != 2 && class != 4 || code == http.StatusTooManyRequests {
		return response, nil
	}
	_ = response.Body.Close()
	return nil, fmt.Errorf("a gateway or a login page has answered in its place, with %d and a web page", code)
}

// WrappedRoundTripper lets client-go reach the transport below.
func (g pageGuard) WrappedRoundTripper() http.RoundTripper { return g.RoundTripper }
