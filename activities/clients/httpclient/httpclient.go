// Package httpclient builds the HTTP clients for outside systems, and reads the Secrets that configure them.
package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"sync"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// idlePerHost is as many connections as the steps of one worker may use at one server.
const idlePerHost = 8

// New returns a client that follows no redirect. A redirect could send a credential anywhere,
// and turns a POST into a GET that looks like a success.
func New(transport http.RoundTripper) *http.Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}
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

// NewTransport returns a transport that the caller may tune.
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

// SharedTransport returns the same transport for the same certificates, so that steps share connections.
func (a Authorities) SharedTransport() http.RoundTripper {
	known, found := shared.Load(a)
	if !found {
		transport := a.NewTransport()
		transport.MaxIdleConnsPerHost = idlePerHost
		known, _ = shared.LoadOrStore(a, transport)
	}
	return known.(http.RoundTripper)
}

// Secret says how to reach an API. Its errors repeat no value, because a token may be under the wrong key.
type Secret struct {
	Ref  object.Ref
	Data map[string][]byte
}

// Value returns "" for a key that is missing.
func (s Secret) Value(key string) string { return text.Trim(string(s.Data[key])) }

// Invalid returns the failure for a key. Problem completes the sentence.
func (s Secret) Invalid(key, problem string) error {
	return step.Permanent("InvalidCredentials", "the key %q of %s %s", key, s.Ref, problem)
}

// Authorities returns the certificates under the optional key ca.crt.
func (s Secret) Authorities() (Authorities, error) {
	const key = "ca.crt"
	authorities, found := ParseAuthorities(s.Data[key])
	if !found && s.Value(key) != "" {
		return Authorities{}, s.Invalid(key, "holds no certificate: store the CA's certificate there, as PEM")
	}
	return authorities, nil
}
