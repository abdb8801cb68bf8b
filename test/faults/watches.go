package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

const expired = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old resource version"}`

// WatchCutter is a proxy in front of the API server, which signs in for its clients and can cut their watches.
type WatchCutter struct {
	URL string
	// Expired counts the watches that were answered with 410 Gone.
	Expired atomic.Int32

	mu sync.Mutex
	// open ends when the watches are cut.
	open context.Context
	cut  context.CancelFunc
	// lost holds the watches that were refused, and so have missed something.
	lost map[string]bool
}

// NewWatchCutter starts a proxy on loopback that lasts as long as the test.
func NewWatchCutter(tb testing.TB, config *rest.Config) *WatchCutter {
	server := toKubernetes(tb, config)
	c := &WatchCutter{lost: map[string]bool{}}
	c.Heal()
	listener := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { c.serve(server, w, request) }))
	tb.Cleanup(listener.Close)
	tb.Cleanup(c.Cut)
	c.URL = listener.URL
	return c
}

// Cut ends every watch, and refuses new ones with an answer after which clients resume where they were.
func (c *WatchCutter) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut()
}

// Heal lets watches through again. The first that each client resumes is answered with 410 Gone.
func (c *WatchCutter) Heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open, c.cut = context.WithCancel(context.Background())
}

func (c *WatchCutter) serve(server http.Handler, w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	if query.Get("watch") != "true" {
		server.ServeHTTP(w, request)
		return
	}
	c.mu.Lock()
	open, key := c.open, request.URL.Path+"?"+query.Get("labelSelector")
	wasLost := c.lost[key]
	c.lost[key] = open.Err() != nil
	c.mu.Unlock()
	switch {
	case open.Err() != nil:
		w.WriteHeader(http.StatusTooManyRequests)
	case wasLost:
		c.Expired.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusGone)
		fmt.Fprint(w, expired)
	default:
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		server.ServeHTTP(w, request.WithContext(ctx))
	}
}
