package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"pawl.dev/pawl/internal/core/object"
)

// Resource is a kind as the API server serves it.
type Resource struct {
	Kind       schema.GroupVersionKind
	Namespaced bool
	path       schema.GroupVersionResource
}

// Namespaces is the resource of that name.
var Namespaces = ClusterScoped(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, "namespaces")

// CRDs is the resource of that name.
var CRDs = ClusterScoped(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, "customresourcedefinitions")

// ClusterScoped returns a resource that need not be looked up.
func ClusterScoped(kind schema.GroupVersionKind, plural string) Resource {
	return Resource{Kind: kind, path: kind.GroupVersion().WithResource(plural)}
}

// Namespaced is ClusterScoped for a kind in namespaces.
func Namespaced(kind schema.GroupVersionKind, plural string) Resource {
	r := ClusterScoped(kind, plural)
	r.Namespaced = true
	return r
}

// CRDName returns the name that the kind's CRD has, if it has one. It is "" where there can be none.
func (r Resource) CRDName() string {
	if r.path.Group == "" {
		return ""
	}
	return r.path.GroupResource().String()
}

func (r Resource) ref(namespace, name string) object.Ref {
	return object.Ref{Kind: r.Kind.Kind, Namespace: namespace, Name: name}
}

// Resolve reports whether a kind is served. With no version, it takes the preferred one.
func (c *Client) Resolve(kind schema.GroupVersionKind) (Resource, bool, error) {
	var versions []string
	if kind.Version != "" {
		versions = append(versions, kind.Version)
	}
	mapper := c.api.RESTMapper()
	if renewed := c.mapper.Load(); renewed != nil {
		mapper = *renewed
	}
	mapping, err := MappingOf(mapper, kind.GroupKind(), versions...)
	if meta.IsNoMatchError(err) {
		return Resource{}, false, nil
	}
	if err != nil {
		return Resource{}, false, classify(err, "look up the kind", object.Ref{Kind: kind.Kind})
	}
	return Resource{Kind: mapping.GroupVersionKind, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace, path: mapping.Resource}, true, nil
}

// ResolveWord finds a kind as kubectl does: singular, plural or short, with or without its group.
func (c *Client) ResolveWord(word schema.GroupResource) (Resource, bool) {
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return Resource{}, false
	}
	groups, _ := restmapper.GetAPIGroupResources(api) // A group that does not answer is left out.
	kind, err := restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), api, nil).KindFor(word.WithVersion(""))
	if err != nil {
		return Resource{}, false
	}
	resource, served, _ := c.Resolve(kind)
	return resource, served
}

// MappingOf finds a kind only in its proper spelling. A mapper also knows it in lower case, which the API server refuses.
func MappingOf(mapper meta.RESTMapper, kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := mapper.RESTMapping(kind, versions...)
	if err != nil || kind.Kind != strings.ToLower(kind.Kind) {
		return mapping, err
	}
	if served, err := mapper.KindsFor(mapping.Resource); err != nil || slices.Contains(served, mapping.GroupVersionKind) {
		return mapping, err
	}
	return nil, &meta.NoKindMatchError{GroupKind: kind, SearchedVersions: versions}
}

// ForgetKinds makes Resolve ask the API server again, as after a CRD has lost a version.
func (c *Client) ForgetKinds() error {
	mapper, err := NewMapper(c.config)
	if err == nil {
		c.mapper.Store(&mapper)
	}
	return err
}

// NewMapper returns one that looks up each API group when it is first asked for it.
func NewMapper(config *rest.Config) (meta.RESTMapper, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return apiutil.NewDynamicRESTMapper(config, httpClient)
}
