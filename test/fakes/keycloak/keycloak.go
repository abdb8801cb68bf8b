// Package keycloak is a fake of the part of Keycloak's admin API that manages the clients of one realm.
package keycloak

import (
	"crypto/rand"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"pawl.dev/pawl/test/fakes/rest"
)

// The realm, and the client that may manage its others.
const (
	Realm    = "platform"
	ClientID = "pawl"
)

// Server keeps the clients by their internal ids.
type Server struct {
	rest.Server
	ClientSecret string

	tokens map[string]bool
}

// New starts one.
func New(tb testing.TB) *Server {
	s := &Server{ClientSecret: rand.Text(), tokens: map[string]bool{}}
	const clients = " /admin/realms/" + Realm + "/clients"
	s.Serve(tb, map[string]rest.Handler{
		"POST /realms/" + Realm + "/protocol/openid-connect/token": s.token,

		"GET" + clients:  s.signedIn(s.list),
		"POST" + clients: s.signedIn(s.create),
		"PUT" + clients + "/{id}": s.withClient(func(client, body rest.Object) (int, any) {
			maps.Copy(client, body)
			return http.StatusNoContent, nil
		}),
		"DELETE" + clients + "/{id}": s.withClient(func(client, _ rest.Object) (int, any) {
			delete(s.Objects, client["id"].(string))
			return http.StatusNoContent, nil
		}),
		"GET" + clients + "/{id}/client-secret": s.withClient(func(client, _ rest.Object) (int, any) {
			return http.StatusOK, rest.Object{"type": "secret", "value": client["secret"]}
		}),
	})
	return s
}

// ExpireTokens ends every token that has been handed out.
func (s *Server) ExpireTokens() { s.Tamper(func() { clear(s.tokens) }) }

func (s *Server) token(_ http.ResponseWriter, r *http.Request, _ rest.Object) (int, any) {
	id, secret, ok := r.BasicAuth()
	if !ok {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	if id != ClientID || secret != s.ClientSecret || r.PostFormValue("grant_type") != "client_credentials" {
		return http.StatusUnauthorized, rest.Object{
			"error":             "unauthorized_client",
			"error_description": "Invalid client or Invalid client credentials",
		}
	}
	token := rand.Text()
	s.tokens[token] = true
	return http.StatusOK, rest.Object{"access_token": token, "token_type": "Bearer", "expires_in": 300}
}

func (s *Server) signedIn(next rest.Handler) rest.Handler {
	return func(w http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
		if !s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] {
			return http.StatusUnauthorized, rest.Object{"error": "HTTP 401 Unauthorized"}
		}
		return next(w, r, body)
	}
}

func (s *Server) withClient(next func(client, body rest.Object) (int, any)) rest.Handler {
	return s.signedIn(func(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
		if client := s.Objects[r.PathValue("id")]; client != nil {
			return next(client, body)
		}
		return http.StatusNotFound, rest.Object{"error": "Could not find client"}
	})
}

func (s *Server) named(clientID any) []rest.Object {
	found := []rest.Object{}
	for _, client := range s.Objects {
		if clientID == "" || client["clientId"] == clientID {
			found = append(found, client)
		}
	}
	return found
}

func (s *Server) list(_ http.ResponseWriter, r *http.Request, _ rest.Object) (int, any) {
	return http.StatusOK, s.named(r.URL.Query().Get("clientId"))
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, client rest.Object) (int, any) {
	if len(s.named(client["clientId"])) > 0 {
		return http.StatusConflict, rest.Object{"errorMessage": "Client already exists"}
	}
	id := uuid.NewString()
	client["id"], client["secret"], client["fullScopeAllowed"] = id, rand.Text(), true
	s.Objects[id] = client
	w.Header().Set("Location", s.URL+r.URL.Path+"/"+id)
	return http.StatusCreated, nil
}
