package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// Resources that every API server has.
var (
	Namespaces = ClusterScoped(schema.FromAPIVersionAndKind("v1", "Namespace"), "namespaces")
	CRDs       = ClusterScoped(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
		"customresourcedefinitions")
)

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

// CRDName returns the name that the kind's CRD would have, or "" for a kind of the core group.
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
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	return Resource{Kind: mapping.GroupVersionKind, Namespaced: namespaced, path: mapping.Resource}, true, nil
}

// ResolveWord finds a kind as kubectl does: singular, plural or short, with or without its group.
func (c *Client) ResolveWord(word schema.GroupResource) (Resource, bool) {
	groups, _ := restmapper.GetAPIGroupResources(c.discovery) // A group that does not answer is left out.
	mapper := restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), c.discovery, nil)
	kind, err := mapper.KindFor(word.WithVersion(""))
	if err != nil {
		return Resource{}, false
	}
	resource, served, _ := c.Resolve(kind)
	return resource, served
}

// MappingOf finds a kind only in its proper spelling. A mapper also takes lower case, but the API server does not.
func MappingOf(mapper meta.RESTMapper, kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := mapper.RESTMapping(kind, versions...)
	if err != nil || kind.Kind != strings.ToLower(kind.Kind) {
		return mapping, err
	}
	served, err := mapper.KindsFor(mapping.Resource)
	if err != nil || slices.Contains(served, mapping.GroupVersionKind) {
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

// NewMapper returns a mapper that discovers each API group on first use.
func NewMapper(config *rest.Config) (meta.RESTMapper, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return apiutil.NewDynamicRESTMapper(config, httpClient)
}
