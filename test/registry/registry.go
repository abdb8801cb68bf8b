// Package registry runs go-containerregistry's in-memory OCI registry on loopback, for the tests and the demo.
package registry

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Options say how the registry is reached.
type Options struct {
	// Address is on loopback. By default it has a free port.
	Address string
	// Username and Password, if set, are needed as basic auth.
	Username, Password string
	TLS                bool
}

// Registry is a running registry. What is pushed lasts until Close.
type Registry struct {
	options Options
	store   http.Handler
	server  *httptest.Server

	mu         sync.Mutex
	failure    int
	retryAfter time.Duration
	requests   []string
}

// Start starts an empty registry in this process.
func Start(options Options) (*Registry, error) {
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(options.Address, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	if !address.IP.IsLoopback() {
		return nil, fmt.Errorf("the registry's address %s is not on loopback", options.Address)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	r := &Registry{options: options, store: registry.New(registry.Logger(quiet))}
	r.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: r, ErrorLog: quiet}}
	if options.TLS {
		r.server.StartTLS()
	} else {
		r.server.Start()
	}
	return r, nil
}

// Close stops the registry.
func (r *Registry) Close() { r.server.Close() }

// Host returns the address, as it stands in an image's name.
func (r *Registry) Host() string { return r.server.Listener.Addr().String() }

// CABundle returns the PEM that a client must trust, or nil without TLS.
func (r *Registry) CABundle() []byte {
	if !r.options.TLS {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})
}

// DockerConfigJSON returns the .dockerconfigjson of a pull secret for the registry.
func (r *Registry) DockerConfigJSON() []byte {
	login := map[string]string{"username": r.options.Username, "password": r.options.Password}
	config, _ := json.Marshal(map[string]any{"auths": map[string]any{r.Host(): login}}) // Strings always encode.
	return config
}

// Fail gives every request that answer, until it is called with the status 0.
func (r *Registry) Fail(status int, retryAfter time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure, r.retryAfter = status, retryAfter
}

// Requests returns the method and path of each request so far. Pushes are not among them.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.Method+" "+request.URL.Path)
	failure, retryAfter := r.failure, r.retryAfter
	r.mu.Unlock()

	username, password, _ := request.BasicAuth()
	switch {
	case failure != 0:
		if retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
		}
		http.Error(w, "failed at "+time.Now().String(), failure)
	case r.options.Username != "" && (username != r.options.Username || password != r.options.Password):
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`,
			http.StatusUnauthorized)
	default:
		r.store.ServeHTTP(w, request)
	}
}
