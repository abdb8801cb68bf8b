// Package faults puts a proxy in front of a real server, to delay, lose or replace chosen requests.
package faults

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Fault handles a request in place of the server. It may pass the request on with forward.
type Fault func(w http.ResponseWriter, forward func(http.ResponseWriter))

// Proxy passes every request on, but for those that a fault is set for.
type Proxy struct {
	URL string

	server *httputil.ReverseProxy
	mu     sync.Mutex
	rules  []*rule
	calls  []Call
}

// Call is a request that has reached a Proxy.
type Call struct {
	At time.Time
	// Request is the method and the path.
	Request string
}

type rule struct {
	method, pathPart string
	fault            Fault
	once             bool
}

// NewProxy starts a proxy on loopback that lasts as long as the test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	parsed, err := url.Parse(target)
	if err != nil {
		tb.Fatal(err)
	}
	// Closing any httptest.Server closes the default transport's connections, even one that is about to be used.
	transport := &http.Transport{}
	tb.Cleanup(transport.CloseIdleConnections)
	server := httputil.NewSingleHostReverseProxy(parsed)
	server.Transport = transport
	return startProxy(tb, server)
}

func startProxy(tb testing.TB, server *httputil.ReverseProxy) *Proxy {
	p := &Proxy{server: server}
	listener := httptest.NewServer(p)
	tb.Cleanup(func() {
		listener.CloseClientConnections() // Close would wait for the watches.
		listener.Close()
	})
	p.URL = listener.URL
	return p
}

// Once sets a fault for the next request with the method whose path holds pathPart.
func (p *Proxy) Once(method, pathPart string, fault Fault) {
	p.add(&rule{method, pathPart, fault, true})
}

// Always sets a fault for all such requests, until Heal.
func (p *Proxy) Always(method, pathPart string, fault Fault) {
	p.add(&rule{method, pathPart, fault, false})
}

func (p *Proxy) add(r *rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, r)
}

// Heal removes every fault.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = nil
}

// Calls returns every request so far.
func (p *Proxy) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Requests returns the method and path of every request so far.
func (p *Proxy) Requests() (requests []string) {
	for _, call := range p.Calls() {
		requests = append(requests, call.Request)
	}
	return requests
}

// Writes returns those of Requests that are no GET.
func (p *Proxy) Writes() []string {
	var writes []string
	for _, request := range p.Requests() {
		if !strings.HasPrefix(request, http.MethodGet) {
			writes = append(writes, request)
		}
	}
	return writes
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The client is gone.
	}
	// A request that was sent reaches the server even if its client dies meanwhile.
	if !request.URL.Query().Has("watch") {
		ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
		defer cancel()
		request = request.WithContext(ctx)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	forward := func(w http.ResponseWriter) { p.server.ServeHTTP(w, request) }
	if fault := p.faultFor(request); fault != nil {
		fault(w, forward)
	} else {
		forward(w)
	}
}

func (p *Proxy) faultFor(request *http.Request) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, Call{time.Now(), request.Method + " " + request.URL.Path})
	for i, r := range p.rules {
		if r.method == request.Method && strings.Contains(request.URL.Path, r.pathPart) {
			if r.once {
				p.rules = slices.Delete(p.rules, i, i+1)
			}
			return r.fault
		}
	}
	return nil
}
