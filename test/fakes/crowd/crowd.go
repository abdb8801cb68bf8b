// Package crowd is a fake of the API server's namespaces and the ConfigMaps in them, for more than etcd could hold.
// It keeps the metadata and size of each ConfigMap, and passes every other request on to the real server.
package crowd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

var configMapPath = regexp.MustCompile(`^/api/v1/namespaces/(crowd-\d+)/configmaps/[^/]+$`)

// Crowd has a number of namespaces, with at most one ConfigMap in each.
type Crowd struct {
	namespaces []metav1.PartialObjectMetadata

	mu         sync.Mutex
	configMaps map[string]metav1.PartialObjectMetadata
	smallest   int64
	// content is what followed the metadata in the last request, and decoded is that request.
	content []byte
	decoded corev1.ConfigMap
}

// New returns a crowd of empty namespaces that have the labels.
func New(size int, labels map[string]string) *Crowd {
	c := &Crowd{configMaps: map[string]metav1.PartialObjectMetadata{}}
	for i := range size {
		c.namespaces = append(c.namespaces,
			metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("crowd-", i), Labels: labels}})
	}
	return c
}

// Written returns how many ConfigMaps there are, and the size of the smallest request that made one.
func (c *Crowd) Written() (count int, smallest int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.configMaps), c.smallest
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

// Wrap puts the crowd in front of a connection to the real server.
func (c *Crowd) Wrap(server http.RoundTripper) http.RoundTripper {
	return transport(func(request *http.Request) (*http.Response, error) {
		var answer any
		switch path := request.URL.Path; {
		case path == "/api/v1/namespaces" && request.URL.Query().Get("watch") == "":
			answer = page(c.namespaces, request)
		case path == "/api/v1/configmaps":
			c.mu.Lock()
			answer = page(slices.SortedFunc(maps.Values(c.configMaps), byNamespace), request)
			c.mu.Unlock()
		case configMapPath.MatchString(path) && request.Method == http.MethodPatch:
			answer = c.apply(request)
		default:
			return server.RoundTrip(request)
		}
		recorder := httptest.NewRecorder()
		if stored, isStored := answer.(*corev1.ConfigMap); isStored {
			recorder.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			err := protobuf.NewSerializer(nil, nil).Encode(stored, recorder)
			return recorder.Result(), err
		}
		recorder.Header().Set("Content-Type", "application/json")
		if refusal, refused := answer.(*apierrors.StatusError); refused {
			recorder.WriteHeader(int(refusal.ErrStatus.Code))
			refusal.ErrStatus.TypeMeta, answer = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, &refusal.ErrStatus
		}
		err := json.NewEncoder(recorder).Encode(answer)
		return recorder.Result(), err
	})
}

func byNamespace(a, b metav1.PartialObjectMetadata) int {
	return strings.Compare(a.Namespace, b.Namespace)
}

func page(all []metav1.PartialObjectMetadata, request *http.Request) any {
	from, _ := strconv.Atoi(request.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(request.URL.Query().Get("limit"))
	list := metav1.PartialObjectMetadataList{
		TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"},
		Items:    all[from:],
	}
	if limit > 0 && limit < len(list.Items) {
		list.Items, list.Continue = list.Items[:limit], strconv.Itoa(from+limit)
	}
	return list
}

// apply answers with the whole ConfigMap. The request must begin with the metadata, so that the same content is decoded
// only once.
func (c *Crowd) apply(request *http.Request) any {
	defer request.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, request.ContentLength+bytes.MinRead))
	_, err := body.ReadFrom(request.Body)
	rest, begins := bytes.CutPrefix(body.Bytes(), []byte(`{"metadata":`))
	obj, decoder := metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"},
	}, json.NewDecoder(bytes.NewReader(rest))
	if err != nil || !begins || decoder.Decode(&obj.ObjectMeta) != nil {
		return apierrors.NewBadRequest("the request does not begin with metadata")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if content := rest[decoder.InputOffset():]; !bytes.Equal(content, c.content) {
		c.content, c.decoded = content, corev1.ConfigMap{}
		if err := json.Unmarshal(body.Bytes(), &c.decoded); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
	}
	live, exists := c.configMaps[obj.Namespace]
	if exists && obj.ResourceVersion != live.ResourceVersion {
		return apierrors.NewConflict(schema.GroupResource{Resource: "configmaps"}, obj.Name, io.EOF)
	}
	obj.ResourceVersion = live.ResourceVersion + "2"
	c.configMaps[obj.Namespace] = obj
	if c.smallest == 0 || request.ContentLength < c.smallest {
		c.smallest = request.ContentLength
	}
	stored := c.decoded
	stored.ObjectMeta = obj.ObjectMeta
	return &stored
}
