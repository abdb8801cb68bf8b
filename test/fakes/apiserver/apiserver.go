// Package apiserver is a fake of the API server's reads. Unlike the real one, it lets a test choose UIDs and resource
// versions, which fingerprints are made of. It refuses every write.
package apiserver

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// Server holds objects, and the events that made them.
type Server struct {
	Config *rest.Config

	t      testing.TB
	mu     sync.Mutex
	events []event
	// changed is closed and replaced at each event.
	changed chan struct{}
}

type event struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// New starts a server with no objects.
func New(t testing.TB) *Server {
	s := &Server{t: t, changed: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.Config = &rest.Config{Host: server.URL, QPS: -1}
	return s
}

// Put creates or replaces the objects of a YAML stream. Each gets the next resource version, and its name as its UID.
func (s *Server) Put(manifests string) { s.add(watch.Modified, manifests) }

// Delete removes the objects of a YAML stream.
func (s *Server) Delete(manifests string) { s.add(watch.Deleted, manifests) }

func (s *Server) add(change watch.EventType, manifests string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		obj := &unstructured.Unstructured{}
		require.NoError(s.t, yaml.Unmarshal([]byte(document), obj))
		obj.Object["metadata"].(map[string]any)["uid"] = obj.GetName()
		obj.SetResourceVersion(strconv.Itoa(len(s.events) + 1))
		s.events = append(s.events, event{change, obj})
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) since(version int) ([]event, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events[version:], s.changed
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	out, q := json.NewEncoder(w), parse(r)
	switch {
	case r.Method != http.MethodGet:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case r.URL.Path == "/api":
		_ = out.Encode(metav1.APIVersions{Versions: []string{"v1"}})
	case r.URL.Path == "/apis":
		_ = out.Encode(metav1.APIGroupList{})
	case r.URL.Path == "/api/v1":
		_ = out.Encode(metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
			{Name: "secrets", Kind: "Secret", Namespaced: true},
			{Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
			{Name: "namespaces", Kind: "Namespace"},
		}})
	case q.resource == "":
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("sendInitialEvents"):
		w.WriteHeader(http.StatusUnprocessableEntity) // The real server on an old etcd refuses too.
	case r.URL.Query().Has("watch"):
		s.watch(w, r, q)
	default:
		s.read(w, q)
	}
}

func (s *Server) read(w http.ResponseWriter, q query) {
	events, _ := s.since(0)
	items := []*unstructured.Unstructured{}
	for _, e := range events {
		items = slices.DeleteFunc(items,
			func(item *unstructured.Unstructured) bool { return idOf(item) == idOf(e.Object) })
		if e.Type != watch.Deleted && q.matches(e.Object) {
			items = append(items, e.Object)
		}
	}
	switch {
	case q.name == "":
		version := metav1.ListMeta{ResourceVersion: strconv.Itoa(len(events))}
		_ = json.NewEncoder(w).Encode(map[string]any{"metadata": version, "items": items})
	case len(items) == 0:
		w.WriteHeader(http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(q.shape(items[0]))
	}
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, q query) {
	version, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		events, changed := s.since(version)
		version += len(events)
		for _, e := range events {
			if q.matches(e.Object) {
				_ = json.NewEncoder(w).Encode(event{e.Type, q.shape(e.Object)})
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func idOf(obj *unstructured.Unstructured) string {
	return path.Join(obj.GetKind(), obj.GetNamespace(), obj.GetName())
}

type query struct {
	resource, namespace, name string
	labels                    labels.Selector
	fields                    fields.Selector
	metadataOnly              bool
}

func parse(r *http.Request) query {
	q := query{metadataOnly: strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")}
	q.labels, _ = labels.Parse(r.URL.Query().Get("labelSelector"))
	q.fields, _ = fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	parts := strings.Split(strings.Replace(r.URL.Path, "/api/", "/apis/core/", 1), "/")
	parts = parts[min(len(parts), 4):]
	if len(parts) > 2 {
		q.namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	q.resource, q.name = parts[0], parts[1]
	return q
}

func (q query) matches(obj *unstructured.Unstructured) bool {
	kind := strings.ToLower(obj.GetKind())
	return q.resource == kind+"s" && (q.namespace == "" || q.namespace == obj.GetNamespace()) &&
		(q.name == "" || q.name == obj.GetName()) && q.labels.Matches(labels.Set(obj.GetLabels())) &&
		q.fields.Matches(fields.Set{"metadata.name": obj.GetName()})
}

func (q query) shape(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !q.metadataOnly {
		return obj
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": obj.Object["metadata"],
	}}
}
