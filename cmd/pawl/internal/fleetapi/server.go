// Package fleetapi serves Lieutenant API's protocol for Pawl's Clusters and Tenants, and takes joins.
// It keeps nothing but a cache. Only the redemption of a bootstrap token uses its own rights.
package fleetapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
)

// Options are what a Server works with.
type Options struct {
	Kubernetes      *rest.Config
	SystemNamespace string
	// PublicURL is where agents reach the API.
	PublicURL    *url.URL
	StewardImage string
	Discovery    Discovery
}

// Discovery is the answer to GET /.
type Discovery struct {
	Version string `json:"apiVersion"`
	OIDC    OIDC   `json:"oidc,omitzero"`
}

// OIDC tells Commodore where its users sign in.
type OIDC struct {
	ClientID     string `json:"clientId"`
	DiscoveryURL string `json:"discoveryUrl"`
}

// Server is the API's http.Handler.
type Server struct {
	Options
	// own has the server's rights, and asCaller those of the token in a request's context.
	own      *kube.Client
	asCaller dynamic.Interface
	tokens   *tokenIndex
	limits   *limits
	routes   *http.ServeMux
}

// New returns a server. It redeems no token until Run has filled its cache.
func New(o Options) (_ *Server, err error) {
	s := &Server{Options: o, limits: newLimits(), routes: http.NewServeMux()}
	if s.own, err = kube.New(o.Kubernetes); err != nil {
		return nil, err
	}
	if s.asCaller, err = newCallerClient(o.Kubernetes); err != nil {
		return nil, err
	}
	if s.tokens, err = newTokenIndex(o.Kubernetes, o.SystemNamespace); err != nil {
		return nil, err
	}
	s.routes.HandleFunc("GET /healthz", s.alive)
	s.routes.HandleFunc("GET /readyz", s.ready)
	s.open("GET /{$}", func(*call) (reply, error) { return reply{http.StatusOK, o.Discovery}, nil })
	s.open("GET /install/steward.json", s.installSteward)
	s.open("POST /join/check", s.checkJoin)
	s.open("POST /join", s.join)
	clusters.route(s)
	tenants.route(s)
	s.signedIn("POST /clusters/{id}/compileMeta", s.postCompileMeta)
	s.open("/", func(c *call) (reply, error) {
		return reply{}, refuse(http.StatusNotFound, "this API has no route for %.20s %.100s", c.Method, c.URL.Path)
	})
	return s, nil
}

// Run follows the bootstrap tokens until ctx ends.
func (s *Server) Run(ctx context.Context) { s.tokens.RunWithContext(ctx) }

// ServeHTTP takes a path with or without the public URL's own, since an Ingress may or may not strip that.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	if rest, found := strings.CutPrefix(path+"/", strings.TrimRight(s.PublicURL.Path, "/")+"/"); found {
		path = rest
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+strings.Trim(path, "/"), ""
	s.routes.ServeHTTP(w, r)
}

func (*Server) alive(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	_, _ = w.Write([]byte("ok")) // A probe that has hung up needs no answer.
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if !s.tokens.HasSynced() {
		http.Error(w, errNotSynced.Error(), http.StatusServiceUnavailable)
		return
	}
	s.alive(w, r)
}
