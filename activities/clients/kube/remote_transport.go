package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// maxRemoteAnswer is several times the largest object. A watch that has sent this much is opened again.
	maxRemoteAnswer = 16 << 20
	// remoteHeaderTimeout outlasts the 30 seconds that an admission webhook may take.
	remoteHeaderTimeout = 35 * time.Second
)

var errRedirect = errors.New("it redirects to another address, which would get the credentials")

// remoteConfig gives a parsed kubeconfig a transport that trusts nothing at the other end.
func remoteConfig(parsed *rest.Config) (*rest.Config, error) {
	security, err := rest.TLSConfigFor(parsed)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: AnswerTimeout, Control: checkDialed}
	transport := utilnet.SetTransportDefaults(&http.Transport{
		TLSClientConfig: security, Proxy: parsed.Proxy, DialContext: dialer.DialContext,
		TLSHandshakeTimeout: AnswerTimeout, ResponseHeaderTimeout: remoteHeaderTimeout,
	})
	return &rest.Config{
		Host: parsed.Host, BearerToken: parsed.BearerToken, Impersonate: parsed.Impersonate,
		Transport: remoteGuard{transport, parsed.BearerToken},
		QPS:       -1, UserAgent: fieldManager, WarningHandler: rest.NoWarnings{},
	}, nil
}

// checkDialed sees the address that a name has led to, before any packet is sent.
func checkDialed(_, address string, _ syscall.RawConn) error {
	dialed, err := netip.ParseAddrPort(address)
	if err == nil {
		err = kubeconfig.CheckAddress(dialed.Addr())
	}
	if err != nil {
		return fmt.Errorf("the server %w", err)
	}
	return nil
}

// remoteGuard bounds the answers of a workload cluster, follows no redirect, and keeps the token out of errors.
type remoteGuard struct {
	http.RoundTripper
	token string
}

// RoundTrip implements http.RoundTripper.
func (g remoteGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := g.RoundTripper.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxRemoteAnswer)
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		return nil, errRedirect
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if g.token != "" && bytes.Contains(body, []byte(g.token)) {
		body = []byte(text.Redact(string(body), g.token))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport below.
func (g remoteGuard) WrappedRoundTripper() http.RoundTripper { return g.RoundTripper }
