package git

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"strings"
	"sync"
)

const maxAnswer = 8 << 20

// transports holds one for each set of private CAs, so that steps share connections.
var transports sync.Map

// HTTPClient returns a client for the host. It follows no redirect: after one, a POST would arrive
// as a GET and look like a success, and a repo's old location would pass for its present one.
func (c Credentials) HTTPClient() *http.Client {
	return &http.Client{
		Transport:     observer{transportTrusting(c.authorities)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func transportTrusting(authorities string) http.RoundTripper {
	if authorities == "" {
		return http.DefaultTransport
	}
	known, found := transports.Load(authorities)
	if !found {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(authorities))
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
		known, _ = transports.LoadOrStore(authorities, transport)
	}
	return known.(http.RoundTripper)
}

// exchange is what went over the wire for one call. Each client library wraps errors in its
// own way and drops parts of them, so they are sorted from this.
type exchange struct {
	// credential is what the request signed in with.
	credential string
	response   *http.Response
	// complaint is the body of an answer that is no success.
	complaint []byte
}

type exchangeKey struct{}

// observer bounds the size of answers, and fills in the exchange in a request's context.
type observer struct{ http.RoundTripper }

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := io.LimitReader(response.Body, maxAnswer)
	if seen, ok := request.Context().Value(exchangeKey{}).(*exchange); ok {
		seen.response = response
		_, seen.credential, _ = strings.Cut(request.Header.Get("Authorization"), " ")
		if response.StatusCode >= http.StatusMultipleChoices {
			seen.complaint, _ = io.ReadAll(body) // The status says enough if the body breaks off.
			body = bytes.NewReader(seen.complaint)
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}
