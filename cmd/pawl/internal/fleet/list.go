package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/replication"
)

const (
	pageSize    = "1000"
	pageTimeout = time.Minute
)

// Selector picks the objects that meet all of its fields. The zero value picks all.
type Selector struct {
	// An empty Kinds means every kind that is served.
	Kinds     []object.Kind
	Namespace string
	// Labels is a selector as kubectl takes it.
	Labels string
	Tenant string
	Reason string
	// An object must be in one of the States, or else stuck if Stuck is set.
	States []status.State
	Stuck  bool
}

func (s Selector) matches(i Item) bool {
	anyState := len(s.States) == 0 && !s.Stuck
	return (anyState || slices.Contains(s.States, i.State) || s.Stuck && i.Stuck) &&
		(s.Tenant == "" || s.Tenant == i.Tenant) && (s.Reason == "" || s.Reason == i.Reason)
}

// Reader lists objects a page at a time, and keeps little of each.
type Reader struct {
	api rest.Interface
	// settings say which namespaces belong to a Tenant.
	settings   settings.Settings
	stuckAfter time.Duration
}

// NewReader returns a Reader that counts an object as stuck once it has been blocked or pending for stuckAfter.
func NewReader(config *rest.Config, s settings.Settings, stuckAfter time.Duration) (*Reader, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Reader{api: client.RESTClient(), settings: s, stuckAfter: stuckAfter}, nil
}

// Select returns the most urgent first. A kind that is not served has no objects.
func (r *Reader) Select(ctx context.Context, s Selector) ([]Item, error) {
	items, err := r.list(ctx, s)
	if err != nil {
		return nil, err
	}
	// A user who may read only one namespace still gets its objects, without their Tenants.
	if err := r.findTenants(ctx, items); err != nil && (s.Tenant != "" || !apierrors.IsForbidden(err)) {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(i Item) bool { return !s.matches(i) })
	slices.SortFunc(items, byUrgency)
	return items, nil
}

func (r *Reader) list(ctx context.Context, s Selector) ([]Item, error) {
	kinds := s.Kinds
	if len(kinds) == 0 {
		kinds = object.Kinds
	}
	stuckBefore := time.Now().Add(-r.stuckAfter)
	listed, served := make([][]Item, len(kinds)), make([]bool, len(kinds))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, kind := range kinds {
		if s.Namespace != "" && !kind.Namespaced {
			served[i] = true // The kind is left out, which is no sign of missing CRDs.
			continue
		}
		group.Go(func() (err error) {
			served[i], err = ForEach(groupCtx, r, Path(kind.Plural, s.Namespace), s.Labels, func(o *partialObject) {
				if !object.Released(o) {
					listed[i] = append(listed[i], o.item(kind, stuckBefore))
				}
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(s.Kinds) == 0 && !slices.Contains(served, true) {
		return nil, install.ErrNotInstalled
	}
	return slices.Concat(listed...), nil
}

// findTenants sets each item's Tenant from its namespace, or for an AutomationRun from the object it runs for.
func (r *Reader) findTenants(ctx context.Context, items []Item) (err error) {
	var ofNamespaces, ofClusters map[string]string
	ofCluster := func(o *partialObject) string { return o.Spec.TenantRef.Name }
	ofNamespace := func(o *partialObject) string {
		return replication.TenantNameOf(replication.MetadataOf(o), r.settings)
	}
	for i := range items {
		item := &items[i]
		namespace, ours := item.Namespace+item.matched.Namespace, item.matched.Group == v1alpha1.GroupVersion.Group
		switch {
		case ours && item.matched.Kind == object.Tenant.Name:
			item.Tenant = item.matched.Name
		case ours && item.matched.Kind == object.Cluster.Name:
			if ofClusters == nil {
				ofClusters, err = r.tenantsOf(ctx, Path(object.Cluster.Plural, ""), "", ofCluster)
			}
			item.Tenant = ofClusters[item.matched.Name]
		case namespace != "":
			if ofNamespaces == nil {
				ofNamespaces, err = r.tenantsOf(ctx, "/api/v1/namespaces", r.settings.TenantLabel, ofNamespace)
			}
			item.Tenant = ofNamespaces[namespace]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) tenantsOf(
	ctx context.Context, path, labels string, tenantOf func(*partialObject) string,
) (map[string]string, error) {
	tenants := map[string]string{}
	_, err := ForEach(ctx, r, path, labels, func(o *partialObject) { tenants[o.Name] = tenantOf(o) })
	return tenants, err
}

// Path returns where the API server lists one of Pawl's kinds. The namespace is empty for all.
func Path(plural, namespace string) string {
	if namespace != "" {
		plural = "namespaces/" + namespace + "/" + plural
	}
	return "/apis/" + v1alpha1.GroupVersion.String() + "/" + plural
}

// ForEach decodes each object of a list as a T, which may have just a few fields. It reports if the list is served.
func ForEach[T any](ctx context.Context, r *Reader, path, labels string, f func(*T)) (served bool, err error) {
	for next := ""; ; {
		answer := r.api.Get().AbsPath(path).Timeout(pageTimeout).Param("limit", pageSize).Param("continue", next).
			Param("labelSelector", labels).Do(ctx)
		if err := answer.Error(); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		body, _ := answer.Raw() // Its error is the one above.
		if err := json.Unmarshal(body, &page); err != nil {
			return true, fmt.Errorf("read the list at %s: %w", path, err)
		}
		for i := range page.Items {
			f(&page.Items[i])
		}
		next = page.Metadata.Continue
		if next == "" {
			return true, nil
		}
	}
}
