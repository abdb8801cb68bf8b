// Package rest holds what the fakes of JSON APIs share.
package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Object is a JSON object.
type Object = map[string]any

// Handler returns a status, and a body or nil. It is called for one request at a time.
type Handler func(w http.ResponseWriter, r *http.Request, body Object) (int, any)

// Server keeps objects by a key.
type Server struct {
	URL string
	// Objects are for handlers. Tests use Snapshot and Tamper.
	Objects map[string]Object

	mu sync.Mutex
}

// Serve starts a server on loopback that lasts as long as the test.
func (s *Server) Serve(tb testing.TB, routes map[string]Handler) {
	s.Objects = map[string]Object{}
	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			var body Object
			if r.Header.Get("Content-Type") == "application/json" && json.NewDecoder(r.Body).Decode(&body) != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			code, reply := handle(w, r, body)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			if reply != nil {
				_ = json.NewEncoder(w).Encode(reply) // The client may be gone.
			}
		})
	}
	listener := httptest.NewServer(mux)
	tb.Cleanup(listener.Close)
	s.URL = listener.URL
}

// Snapshot returns a copy of the objects.
func (s *Server) Snapshot() map[string]Object {
	copied := map[string]Object{}
	s.Tamper(func() {
		for key, object := range s.Objects {
			copied[key] = maps.Clone(object)
		}
	})
	return copied
}

// Tamper changes the state between two requests.
func (s *Server) Tamper(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}
