// Package kube reads and writes Kubernetes for the steps. It knows no kind of Pawl's, and classifies its errors.
package kube

import (
	"context"
	"maps"
	"net/http"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const fieldManager = "pawl"

// Client talks to the API server. Only Recall uses a cache, so a step sees what the step before it wrote.
type Client struct {
	api       client.Client
	config    *rest.Config
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
	// noOps holds the updates that the API server has found to change nothing.
	noOps  *cache.LRUExpireCache
	recent recent
	// mapper replaces api's own mapper in Resolve, after ForgetKinds.
	mapper atomic.Pointer[meta.RESTMapper]
}

// New returns a client. It does not connect yet.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, networkingv1.AddToScheme, v1alpha1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = guarded(config)
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	c := newClient(overlayClient{decodingClient{client.WithFieldOwner(api, fieldManager)}}, config)
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfig(config)
	return c, err
}

// guarded returns a copy of config whose requests obey plans and checks, and whose stuck requests delay no others.
func guarded(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	stuck := &backlog{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeGuard{webhookGuard{next, stuck}} })
	config.Wrap(guardAgainstPages)
	return config
}

func newClient(api client.Client, config *rest.Config) *Client {
	return &Client{
		api: api, config: config, noOps: cache.NewLRUExpireCache(maxNoOps),
		recent: recent{entries: map[object.Ref]*recentEntry{}},
	}
}

// Get fills obj with the named object, and reports whether there is one.
func (c *Client) Get(ctx context.Context, ref object.Ref, obj client.Object) (bool, error) {
	err := c.api.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj)
	return err == nil, classify(client.IgnoreNotFound(err), "read", ref)
}

// Read is Get that returns the filled object, or nil.
func Read[T client.Object](ctx context.Context, c *Client, ref object.Ref, blank T) (none T, _ error) {
	if found, err := c.Get(ctx, ref, blank); !found {
		return none, err
	}
	return blank, nil
}

// ReadRecent is Read through Recall.
func ReadRecent[T client.Object](ctx context.Context, c *Client, ref object.Ref, blank T) (T, error) {
	return Recall(ctx, c, ref, func() (T, error) { return Read(ctx, c, ref, blank) })
}

// Find returns the live object with the name of obj, or nil if there is none or its kind is not served.
func (c *Client) Find(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if served, err := c.Serves(obj.GroupVersionKind()); !served {
		return nil, err
	}
	return c.getLive(ctx, obj)
}

// named returns an object that has nothing but a name.
func named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func (c *Client) getLive(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := named(obj.GroupVersionKind(), obj.GetNamespace(), obj.GetName())
	if found, err := c.Get(ctx, object.RefOf(live), live); !found {
		return nil, err
	}
	return live, nil
}

// GetObject returns one of Pawl's own objects, or nil if there is none.
func (c *Client) GetObject(ctx context.Context, ref object.Ref) (v1alpha1.Object, error) {
	obj, err := newObject(ref)
	if err != nil {
		return nil, err
	}
	if found, err := c.Get(ctx, ref, obj); !found {
		return nil, err
	}
	return obj, nil
}

// ListObjects returns Pawl's own objects of a kind in a namespace.
func (c *Client) ListObjects(ctx context.Context, kind object.Kind, namespace string) ([]v1alpha1.Object, error) {
	listed, err := c.List(ctx, v1alpha1.GroupVersion.WithKind(kind.Name), namespace, nil)
	objects := make([]v1alpha1.Object, len(listed))
	for i, item := range listed {
		objects[i] = kind.New()
		if err := object.Decode(item.Object, objects[i]); err != nil {
			return nil, err
		}
	}
	return objects, err
}

// List returns the objects of any kind in a namespace that have the labels.
func (c *Client) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string, labels map[string]string,
) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	err := c.api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(labels))
	return list.Items, classify(err, "list the kind", object.Ref{Kind: kind.Kind, Name: "in " + namespace})
}

// ListInto fills a list. Its failure says that it cannot do verb to ref, as in "list the Clusters of" a Tenant.
func (c *Client) ListInto(
	ctx context.Context, list client.ObjectList, verb string, ref object.Ref, options ...client.ListOption,
) error {
	return classify(c.api.List(ctx, list, options...), verb, ref)
}

// ListMetadata returns the metadata of the objects of a core kind, such as "Secret", in a namespace.
func (c *Client) ListMetadata(
	ctx context.Context, kind, namespace string, options ...client.ListOption,
) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
	all := object.Ref{Kind: kind, Namespace: namespace, Name: "*"}
	err := c.ListInto(ctx, &list, "list", all, append(options, client.InNamespace(namespace))...)
	return list.Items, err
}

// Create creates obj as it is. It fails as a race if the name is taken.
func (c *Client) Create(ctx context.Context, ref object.Ref, obj client.Object) error {
	return c.write(ctx, ref, obj, true)
}

// Update writes obj as it is. It fails as a race if the object has changed since it was read.
func (c *Client) Update(ctx context.Context, ref object.Ref, obj client.Object) error {
	return c.write(ctx, ref, obj, false)
}

// ReadSource returns a Secret, or a ConfigMap's keys as a Secret without a type. It returns nil if there is none.
func (c *Client) ReadSource(ctx context.Context, ref object.Ref) (*corev1.Secret, error) {
	content := &corev1.Secret{}
	if ref.Kind == "Secret" {
		if found, err := c.Get(ctx, ref, content); !found {
			return nil, err
		}
		return content, nil
	}
	var configMap corev1.ConfigMap
	if found, err := c.Get(ctx, ref, &configMap); !found {
		return nil, err
	}
	content.Data = bytesOf(configMap.Data)
	maps.Copy(content.Data, configMap.BinaryData) // kubectl puts a file there if it is not UTF-8.
	return content, nil
}

// CreateObject creates one of Pawl's own objects, and reports whether its name was free.
func (c *Client) CreateObject(ctx context.Context, obj *unstructured.Unstructured, dryRun ...string) (bool, error) {
	err := c.api.Create(ctx, obj.DeepCopy(), &client.CreateOptions{DryRun: dryRun})
	return err == nil, classify(client.IgnoreAlreadyExists(err), "create", object.RefOf(obj))
}

// write creates obj, or updates it on the version that was read.
func (c *Client) write(ctx context.Context, ref object.Ref, obj client.Object, isNew bool) error {
	defer c.Forget(ref)
	if isNew {
		return classify(c.api.Create(ctx, obj), "create", ref)
	}
	return classify(c.api.Update(ctx, obj), "update", ref)
}

// DeleteObject deletes obj. If obj has a UID, an object that has since been recreated under its name is spared.
func (c *Client) DeleteObject(ctx context.Context, ref object.Ref, obj client.Object) error {
	defer c.Forget(ref)
	var same client.Preconditions
	if uid := obj.GetUID(); uid != "" {
		same.UID = &uid
	}
	return classify(client.IgnoreNotFound(c.api.Delete(ctx, obj, same)), "delete", ref)
}

// Serves reports whether the API server knows another project's kind.
func (c *Client) Serves(kind schema.GroupVersionKind) (bool, error) {
	_, served, err := c.Resolve(kind)
	return served, err
}

// EditMetadata applies edit to obj and stores the difference. It fails if obj has changed since it was read.
func (c *Client) EditMetadata(ctx context.Context, ref object.Ref, obj v1alpha1.Object, edit func()) error {
	defer c.Forget(rawKey(ref))
	before := obj.DeepCopyObject().(client.Object)
	edit()
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return classify(c.api.Patch(ctx, obj, patch), "update", ref)
}
