package kube

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const clustersPerPage = 250

// TenantTemplate returns the one that applies, or nil.
func (c *Client) TenantTemplate(ctx context.Context) (*v1alpha1.TenantTemplate, error) {
	template := &v1alpha1.TenantTemplate{}
	if found, err := c.Get(ctx, object.TheTenantTemplate, template); !found {
		return nil, err
	}
	return template, nil
}

// VisitClusters goes through the Clusters of a Tenant, by name. They come from the API server's cache if that has reached
// the resource version seen, since for a fresh list it may have to decode every Cluster in etcd.
func (c *Client) VisitClusters(ctx context.Context, tenant, seen string, visit func(*v1alpha1.Cluster)) error {
	ofTenant := client.MatchingFields{"spec.tenantRef.name": tenant}
	if cached, ok := c.cachedClusters(ctx, ofTenant, seen); ok {
		for i := range cached {
			visit(&cached[i])
		}
		return nil
	}
	for next := ""; ; {
		var page v1alpha1.ClusterList
		if err := c.api.List(ctx, &page, ofTenant, client.Limit(clustersPerPage), client.Continue(next)); err != nil {
			return classify(err, "list the Clusters of", object.Tenant.Ref("", tenant))
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if next = page.Continue; next == "" {
			return nil
		}
	}
}

func (c *Client) cachedClusters(ctx context.Context, filter client.ListOption, seen string) ([]v1alpha1.Cluster, bool) {
	var list v1alpha1.ClusterList
	if seen == "" || c.api.List(ctx, &list, filter, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}) != nil {
		return nil, false
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	order, err := resourceversion.CompareResourceVersion(list.ResourceVersion, seen)
	return list.Items, err == nil && order >= 0
}
