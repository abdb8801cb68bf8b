package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// longestList keeps a kind whose webhook or API server hangs from hiding all others.
const longestList = 30 * time.Second

// VisitMarked goes through all that bears Pawl's mark, of every kind. It returns the kinds and API groups that it could not list.
func (c *Client) VisitMarked(ctx context.Context, visit func(object.Ref, metav1.Object)) (unlisted []string, _ error) {
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	actor, err := c.As("")
	if err != nil {
		return nil, err
	}
	served, err := api.ServerPreferredResources()
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partly {
		return nil, classify(err, "list", object.Ref{Kind: "the kinds of", Name: "Kubernetes"})
	}
	for version := range failed {
		unlisted = append(unlisted, version.String())
	}
	// Kubernetes copies an object's marks to what it derives from that, which goes with it.
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served) {
		for _, r := range group.APIResources {
			resource := ClusterScoped(schema.FromAPIVersionAndKind(group.GroupVersion, r.Kind), r.Name)
			listing, cancel := context.WithTimeout(ctx, longestList)
			_, err := actor.Visit(listing, Query{Resource: resource, Selector: v1alpha1.LabelManaged}, func(obj metav1.Object) {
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
