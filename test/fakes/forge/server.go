// Package forge is what the fakes of GitLab and GitHub share: a server on loopback, its repos,
// its faults, and the accessors with which a test looks at them or tampers with them.
package forge

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// User is the account that a server's Token belongs to. Repos can be made under its name.
const User = "platform"

// Author is who commits if a request names nobody.
const Author = User + " <" + User + "@example.invalid>"

// Option changes how a server is set up.
type Option func(*options)

type options struct {
	subPath string
	tls     bool
	lastID  int64
}

// WithSubPath serves the host under a path, such as "/git".
func WithSubPath(path string) Option { return func(o *options) { o.subPath = path } }

// WithTLS serves the host over HTTPS, with a certificate from a CA of its own.
func WithTLS() Option { return func(o *options) { o.tls = true } }

// WithIDsAbove makes the host give out only higher ids.
func WithIDsAbove(id int64) Option { return func(o *options) { o.lastID = id } }

// Server is a git host that lasts as long as its test. It handles one request at a time.
type Server struct {
	// URL is the endpoint, without the path of the API.
	URL string
	// Token may do everything.
	Token string
	// CA is the certificate to trust, in PEM, or "" without TLS.
	CA string

	tb  testing.TB
	mux *http.ServeMux

	mu       sync.Mutex
	state    State
	requests []string
	losses   []loss
	limit    func(*Call)
}

type loss struct{ method, pathPart string }

// Start starts a server without routes.
func Start(tb testing.TB, tokenPrefix string, chosen ...Option) *Server {
	tb.Helper()
	var o options
	for _, choose := range chosen {
		choose(&o)
	}
	s := &Server{
		Token: tokenPrefix + rand.Text(),
		tb:    tb,
		mux:   http.NewServeMux(),
		state: State{Owners: []string{User}, moved: map[string]int64{}, lastID: o.lastID},
	}
	s.state.Tokens = []string{s.Token}
	listener := httptest.NewUnstartedServer(http.StripPrefix(o.subPath, s.mux))
	if o.tls {
		s.CA = startTLS(tb, listener)
	} else {
		listener.Start()
	}
	tb.Cleanup(listener.Close)
	s.URL = listener.URL + o.subPath
	return s
}

// Handle adds a route, with a pattern as for http.ServeMux.
func (s *Server) Handle(pattern string, handler func(*Call)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		call := &Call{State: &s.state, Request: request, Writer: w, base: s.URL}
		s.requests = append(s.requests, request.Method+" "+request.URL.EscapedPath())
		lost := slices.IndexFunc(s.losses,
			func(l loss) bool { return l.method == request.Method && strings.Contains(request.URL.Path, l.pathPart) })
		switch {
		case s.limit != nil:
			s.limit(call)
		case lost >= 0:
			s.losses = slices.Delete(s.losses, lost, lost+1)
			call.Writer = httptest.NewRecorder()
			handler(call)
			panic(http.ErrAbortHandler)
		default:
			handler(call)
		}
	})
}

// With runs a function on the state, between two requests.
func (s *Server) With(use func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.state)
}

// LoseReply lets the next request with the method whose path holds pathPart take effect, and then drops its connection.
func (s *Server) LoseReply(method, pathPart string) {
	s.With(func(*State) { s.losses = append(s.losses, loss{method, pathPart}) })
}

// LimitWith answers every request with refuse, until Unlimit.
func (s *Server) LimitWith(refuse func(*Call)) { s.With(func(*State) { s.limit = refuse }) }

// Unlimit ends a rate limit.
func (s *Server) Unlimit() { s.LimitWith(nil) }

// Requests returns the method and path of every request so far, without the sub-path.
func (s *Server) Requests() (requests []string) {
	s.With(func(*State) { requests = slices.Clone(s.requests) })
	return requests
}

// Writes returns those of Requests that are neither a GET nor an App's sign-in.
func (s *Server) Writes() []string {
	return slices.DeleteFunc(s.Requests(), func(request string) bool {
		return strings.HasPrefix(request, http.MethodGet) || strings.Contains(request, "/app/installations/")
	})
}

// Now returns the time by the server's clock.
func (s *Server) Now() (now time.Time) {
	s.With(func(state *State) { now = state.Now() })
	return now
}

// Advance moves the server's clock on.
func (s *Server) Advance(by time.Duration) { s.With(func(state *State) { state.ahead += by }) }
