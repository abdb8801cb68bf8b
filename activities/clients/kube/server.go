package kube

import (
	"context"
	"encoding/json"
	"path"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
