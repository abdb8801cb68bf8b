// Package httpclient builds the HTTP clients with which steps reach outside systems. Each system's own package sorts its answers.
package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"sync"

	"pawl.dev/pawl/internal/core/text"
)

// As many as the steps of one worker may use at one server.
const idlePerHost = 8

// New returns a client that follows no redirect. One could lead a credential anywhere, and turns a POST into a GET that looks like a success.
func New(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Authorities are certificates that are trusted beside the system's. The zero value has none.
type Authorities struct{ pem string }

// ParseAuthorities reads PEM, however it was saved, and reports whether it holds a certificate.
func ParseAuthorities(file []byte) (Authorities, bool) {
	content, err := text.Decode(file)
	if err != nil {
		content = string(file) // The comments between the blocks may be in any encoding.
	}
	content = text.Trim(content)
	return Authorities{content}, x509.NewCertPool().AppendCertsFromPEM([]byte(content))
}

// NewTransport returns one that is the caller's own to tune.
func (a Authorities) NewTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if a.pem == "" {
		return transport
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(a.pem))
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport
}

var shared sync.Map // Authorities → *http.Transport

// SharedTransport returns the same one for the same certificates, so that steps share connections.
func (a Authorities) SharedTransport() http.RoundTripper {
	known, found := shared.Load(a)
	if !found {
		transport := a.NewTransport()
		transport.MaxIdleConnsPerHost = idlePerHost
		known, _ = shared.LoadOrStore(a, transport)
	}
	return known.(http.RoundTripper)
}
