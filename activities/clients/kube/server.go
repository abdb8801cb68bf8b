package kube

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// Version returns the API server's version, as in "v1.34.3".
func (c *Client) Version(ctx context.Context) (string, error) {
	answer, err := c.discovery.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", classify(err, "read", object.Ref{Kind: "the version of", Name: "Kubernetes"})
	}
	var version struct{ GitVersion string }
	err = json.Unmarshal(answer, &version)
	return version.GitVersion, err
}

// OpenAPI returns the schemas of an API group and version, or nil if none are published.
func (c *Client) OpenAPI(ctx context.Context, version schema.GroupVersion) ([]byte, error) {
	location := path.Join("apis", version.String())
	if version.Group == "" {
		location = path.Join("api", version.Version)
	}
	request := c.discovery.RESTClient().Get().AbsPath("openapi/v3", location).SetHeader("Accept", "application/json")
	document, err := request.Do(ctx).Raw()
	if err != nil {
		schemas := object.Ref{Kind: "the schemas of", Name: version.String()}
		return nil, classify(client.IgnoreNotFound(err), "read", schemas)
	}
	return document, nil
}

// WhoAmI returns the name under which the API server knows this client.
func (c *Client) WhoAmI(ctx context.Context) (string, error) {
	review := &unstructured.Unstructured{}
	review.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	err := c.api.Create(ctx, review)
	name, _, _ := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	return name, classify(err, "create", object.Ref{Kind: review.GetKind()})
}

// listTimeout keeps a kind whose webhook or API server hangs from hiding all others.
const listTimeout = 30 * time.Second

// VisitMarked goes through the objects of every kind that bear Pawl's mark.
// It returns the kinds and API groups that it could not list.
func (c *Client) VisitMarked(ctx context.Context, visit func(object.Ref, metav1.Object)) (unlisted []string, _ error) {
	actor, err := c.As("")
	if err != nil {
		return nil, err
	}
	served, err := c.discovery.ServerPreferredResources()
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partly {
		return nil, classify(err, "list", object.Ref{Kind: "the kinds of", Name: "Kubernetes"})
	}
	for version := range failed {
		unlisted = append(unlisted, version.String())
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served) {
		for _, r := range group.APIResources {
			resource := ClusterScoped(schema.FromAPIVersionAndKind(group.GroupVersion, r.Kind), r.Name)
			listing, cancel := context.WithTimeout(ctx, listTimeout)
			query := Query{Resource: resource, Selector: v1alpha1.LabelManaged}
			_, err := actor.Visit(listing, query, func(obj metav1.Object) {
				// Kubernetes copies the marks to derived objects, which are deleted together with their origin.
				if metav1.GetControllerOf(obj) == nil && r.Kind != "Endpoints" {
					visit(resource.ref(obj.GetNamespace(), obj.GetName()), obj)
				}
			})
			cancel()
			if err != nil {
				unlisted = append(unlisted, r.Kind)
			}
		}
	}
	return unlisted, ctx.Err()
}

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
	return Resource{Kind: kind, Namespaced: true, path: kind.GroupVersion().WithResource(plural)}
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
