package faults

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
)

// NewKubernetesProxy starts a Proxy in front of the API server. It signs in for its clients.
func NewKubernetesProxy(tb testing.TB, config *rest.Config) *Proxy {
	tb.Helper()
	return startProxy(tb, toKubernetes(tb, config))
}

// Kubeconfig returns the name of a file that leads a client to a proxy.
func Kubeconfig(tb testing.TB, proxyURL string) string {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), "kubeconfig")
	content := fmt.Appendf(
		nil,
		`{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`,
		proxyURL,
	)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return file
}

func toKubernetes(tb testing.TB, config *rest.Config) *httputil.ReverseProxy {
	tb.Helper()
	target, err := url.Parse(config.Host)
	if err != nil {
		tb.Fatal(err)
	}
	server := httputil.NewSingleHostReverseProxy(target)
	if server.Transport, err = rest.TransportFor(config); err != nil {
		tb.Fatal(err)
	}
	server.ErrorLog = log.New(io.Discard, "", 0) // Each watch that breaks off would log a line.
	server.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return server
}
