package kube

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// AutomationRuns returns those with a label.
func (c *Client) AutomationRuns(ctx context.Context, label, value string) ([]v1alpha1.AutomationRun, error) {
	var runs v1alpha1.AutomationRunList
	err := c.api.List(ctx, &runs, client.MatchingLabels{label: value})
	return runs.Items, sortError(err, "list the kind", object.Ref{Kind: object.AutomationRun.Name})
}

// WhoAmI returns the name under which the API server knows this client.
func (c *Client) WhoAmI(ctx context.Context) (string, error) {
	review := &unstructured.Unstructured{}
	review.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	err := c.api.Create(ctx, review)
	name, _, _ := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	return name, sortError(err, "create", object.Ref{Kind: review.GetKind()})
}

// Answer stores an answer, in the place of any other to the same plan.
func (c *Client) Answer(ctx context.Context, answer *v1alpha1.Approval) error {
	err := c.api.Create(ctx, answer)
	if apierrors.IsAlreadyExists(err) {
		if err = client.IgnoreNotFound(c.api.Delete(ctx, answer)); err == nil {
			err = c.api.Create(ctx, answer)
		}
	}
	return sortError(err, "create", object.Ref{Kind: "Approval", Name: answer.Name})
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
