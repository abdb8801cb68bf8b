// Package heartbeats holds fakes of the heartbeat APIs of Opsgenie and of Jira Service Management.
package heartbeats

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pawl.dev/pawl/test/fakes/rest"
)

// JSMUser is who may use the fake of JSM, and JSMTeam the path below which it serves.
const (
	JSMUser = "bot@example.com"
	JSMTeam = "/jsm/ops/api/cloud/v1/teams/platform"
)

// Server keeps the heartbeats by their names.
type Server struct {
	rest.Server
	// Key is the API key, or the user's token.
	Key string
}

// NewOpsgenie starts one that names a heartbeat in the path, and wraps it in "data".
func NewOpsgenie(tb testing.TB) *Server {
	s := &Server{Key: rand.Text()}
	route := func(act func(name string, body rest.Object) (int, any)) rest.Handler {
		return func(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
			if r.Header.Get("Authorization") != "GenieKey "+s.Key {
				return http.StatusUnauthorized, rest.Object{"message": "Could not authenticate"}
			}
			code, reply := act(r.PathValue("name"), body)
			if code < http.StatusBadRequest {
				reply = rest.Object{"data": reply, "requestId": rand.Text()}
			}
			return code, reply
		}
	}
	s.Serve(tb, map[string]rest.Handler{
		"POST /v2/heartbeats": route(s.create), "GET /v2/heartbeats/{name}": route(s.update),
		"PATCH /v2/heartbeats/{name}": route(s.update), "DELETE /v2/heartbeats/{name}": route(s.remove),
	})
	return s
}

// NewJSM starts one that names a heartbeat in the query, and lists under "values" all whose names hold that.
func NewJSM(tb testing.TB) *Server {
	s := &Server{Key: rand.Text()}
	route := func(act func(name string, body rest.Object) (int, any)) rest.Handler {
		return func(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
			if user, token, _ := r.BasicAuth(); user != JSMUser || token != s.Key {
				return http.StatusUnauthorized, rest.Object{"code": http.StatusUnauthorized, "message": "Unauthorized"}
			}
			return act(r.URL.Query().Get("name"), body)
		}
	}
	const path = " " + JSMTeam + "/heartbeats"
	s.Serve(tb,
		map[string]rest.Handler{
			"POST" + path:   route(s.create),
			"GET" + path:    route(s.search),
			"PATCH" + path:  route(s.update),
			"DELETE" + path: route(s.remove),
		})
	return s
}

func (s *Server) create(_ string, heartbeat rest.Object) (int, any) {
	name, _ := heartbeat["name"].(string)
	interval, _ := heartbeat["interval"].(float64)
	switch {
	case name == "" || interval < 1 || !slices.Contains([]any{"minutes", "hours", "days"}, heartbeat["intervalUnit"]):
		return http.StatusUnprocessableEntity, rest.Object{
			"message": "Request body is not processable. Please check the errors.",
		}
	case s.Objects[name] != nil:
		return http.StatusConflict, rest.Object{"message": "Heartbeat with name [" + name + "] already exists"}
	}
	heartbeat["expired"], s.Objects[name] = false, heartbeat
	return http.StatusCreated, heartbeat
}

func (s *Server) update(name string, changes rest.Object) (int, any) {
	if s.Objects[name] == nil {
		return http.StatusNotFound, rest.Object{"message": "Heartbeat with name [" + name + "] does not exist"}
	}
	maps.Copy(s.Objects[name], changes)
	return http.StatusOK, s.Objects[name]
}

func (s *Server) remove(name string, _ rest.Object) (int, any) {
	code, reply := s.update(name, nil)
	delete(s.Objects, name)
	return code, reply
}

func (s *Server) search(part string, _ rest.Object) (int, any) {
	found := []rest.Object{}
	for _, name := range slices.Sorted(maps.Keys(s.Objects)) {
		if strings.Contains(name, part) {
			found = append(found, s.Objects[name])
		}
	}
	return http.StatusOK, rest.Object{"values": found}
}
