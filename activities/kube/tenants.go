package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

const clustersPerPage = 250

// TenantTemplate returns the one that applies, or nil.
func (c *Client) TenantTemplate(ctx context.Context) (*v1alpha1.TenantTemplate, error) {
	template := &v1alpha1.TenantTemplate{}
	if found, err := c.Get(ctx, object.TenantTemplate, template); !found {
		return nil, err
	}
	return template, nil
}

// VisitClusters goes through the Clusters of a Tenant, by name.
func (c *Client) VisitClusters(ctx context.Context, tenant string, visit func(*v1alpha1.Cluster)) error {
	for next := ""; ; {
		var page v1alpha1.ClusterList
		if err := c.api.List(ctx, &page, client.MatchingFields{"spec.tenantRef.name": tenant}, client.Limit(clustersPerPage), client.Continue(next)); err != nil {
			return sortError(err, "list the Clusters of", object.Tenant.Ref("", tenant))
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if next = page.Continue; next == "" {
			return nil
		}
	}
}
