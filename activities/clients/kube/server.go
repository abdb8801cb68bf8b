package kube

import (
	"context"
	"encoding/json"
	"path"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
)

// Version returns that of the API server, as in "v1.34.3".
func (c *Client) Version(ctx context.Context) (string, error) {
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return "", err
	}
	answer, err := api.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", classify(err, "read", object.Ref{Kind: "the version of", Name: "Kubernetes"})
	}
	var version struct{ GitVersion string }
	err = json.Unmarshal(answer, &version)
	return version.GitVersion, err
}

// OpenAPI returns the schemas of an API group and version, or nil if none are published.
func (c *Client) OpenAPI(ctx context.Context, version schema.GroupVersion) ([]byte, error) {
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	place := path.Join("apis", version.String())
	if version.Group == "" {
		place = path.Join("api", version.Version)
	}
	document, err := api.RESTClient().Get().AbsPath("openapi/v3", place).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return nil, classify(client.IgnoreNotFound(err), "read", object.Ref{Kind: "the schemas of", Name: version.String()})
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
