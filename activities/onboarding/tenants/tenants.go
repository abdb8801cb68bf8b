// Package tenants reads what several features need to know about Tenants.
package tenants

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const clustersPerPage = 250

// Lister is the part of a kube.Client that VisitClusters needs.
type Lister interface {
	ListInto(_ context.Context, _ client.ObjectList, verb string, _ object.Ref, _ ...client.ListOption) error
}

// Template returns the TenantTemplate that applies, or nil.
func Template(ctx context.Context, c *kube.Client) (*v1alpha1.TenantTemplate, error) {
	return kube.ReadRecent(ctx, c, object.TheTenantTemplate, &v1alpha1.TenantTemplate{})
}

// WithTemplate reads a Tenant and the TenantTemplate at the same time. Either may be nil.
func WithTemplate(
	ctx context.Context, c *kube.Client, name string,
) (tenant *v1alpha1.Tenant, template *v1alpha1.TenantTemplate, err error) {
	var beside errgroup.Group
	beside.Go(func() (err error) {
		template, err = Template(ctx, c)
		return err
	})
	tenant, err = kube.ReadRecent(ctx, c, object.Tenant.Ref("", name), &v1alpha1.Tenant{})
	err = cmp.Or(err, beside.Wait())
	return tenant, template, err
}

// VisitClusters goes through the Clusters of a Tenant, by name. They come from the API server's cache if that has
// reached the resource version seen, since for a fresh list the server may have to decode every Cluster in etcd.
func VisitClusters(ctx context.Context, c Lister, tenant, seen string, visit func(*v1alpha1.Cluster)) error {
	list := func(options ...client.ListOption) (clusters v1alpha1.ClusterList, _ error) {
		options = append(options, client.MatchingFields{"spec.tenantRef.name": tenant})
		err := c.ListInto(ctx, &clusters, "list the Clusters of", object.Tenant.Ref("", tenant), options...)
		return clusters, err
	}
	if seen != "" {
		cached, err := list(&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		order, orderErr := resourceversion.CompareResourceVersion(cached.ResourceVersion, seen)
		if err == nil && orderErr == nil && order >= 0 {
			slices.SortFunc(cached.Items, func(a, b v1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
			for i := range cached.Items {
				visit(&cached.Items[i])
			}
			return nil
		}
	}
	for next := ""; ; {
		page, err := list(client.Limit(clustersPerPage), client.Continue(next))
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if err != nil || page.Continue == "" {
			return err
		}
		next = page.Continue
	}
}
