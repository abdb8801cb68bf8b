package kube

import (
	"context"
	"reflect"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// fakeServer stores objects by name. Like the API server, it keeps the version after an update that changes nothing.
type fakeServer struct {
	client.Client
	objects map[string]*unstructured.Unstructured
	// webhook, if set, edits each object before it is stored.
	webhook func(*unstructured.Unstructured)
	writes  []string
	reads   int
}

var owner = step.Input{Target: step.Target{Ref: object.Cluster.Ref("", "c")}}

func newFakeServer() (*fakeServer, *Client) {
	s := &fakeServer{objects: map[string]*unstructured.Unstructured{}}
	return s, newClient(overlayClient{s}, nil)
}

func (*fakeServer) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	scheme := runtime.NewScheme()
	_, _ = corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)
	return apiutil.GVKForObject(obj, scheme)
}

func (s *fakeServer) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	s.reads++
	if s.objects[key.Name] == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return fill(obj, s.objects[key.Name])
}

func (s *fakeServer) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	s.writes = append(s.writes, "create")
	if s.objects[obj.GetName()] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, obj.GetName())
	}
	obj.SetUID(types.UID(strconv.Itoa(len(s.writes))))
	return s.store(obj)
}

func (s *fakeServer) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	s.writes = append(s.writes, "update")
	if s.objects[obj.GetName()].GetResourceVersion() != obj.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), nil)
	}
	return s.store(obj)
}

func (s *fakeServer) store(obj client.Object) error {
	next, err := toUnstructured(s, obj)
	if err != nil {
		return err
	}
	if s.webhook != nil {
		s.webhook(next)
	}
	if !reflect.DeepEqual(next, s.objects[obj.GetName()]) {
		next.SetResourceVersion(strconv.Itoa(len(s.writes)))
	}
	s.objects[obj.GetName()] = next
	return fill(obj, next)
}

func (s *fakeServer) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	s.writes = append(s.writes, "delete")
	delete(s.objects, obj.GetName())
	return nil
}

// Patch is only called for a backup, and there is none.
func (*fakeServer) Patch(_ context.Context, obj client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, obj.GetName())
}
