package tenants

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// lagging is an API server whose cache stands at version 99, and lacks the newest Cluster.
type lagging struct{}

func (lagging) ListInto(
	_ context.Context, into client.ObjectList, _ string, _ object.Ref, options ...client.ListOption,
) error {
	list, names := into.(*v1alpha1.ClusterList), []string{"a", "b", "newest"}
	if raw := new(client.ListOptions).ApplyOptions(options).Raw; raw != nil && raw.ResourceVersion == "0" {
		list.ResourceVersion, names = "99", []string{"b", "a"}
	}
	for _, name := range names {
		list.Items = append(list.Items, v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return nil
}

func TestClustersComeFromTheCacheOnlyIfThatIsNewEnough(t *testing.T) {
	cached, fresh := []string{"a", "b"}, []string{"a", "b", "newest"}
	for seen, want := range map[string][]string{"98": cached, "99": cached, "100": fresh, "": fresh, "odd": fresh} {
		var got []string
		require.NoError(t,
			VisitClusters(t.Context(), lagging{}, "t", seen, func(c *v1alpha1.Cluster) { got = append(got, c.Name) }))
		assert.Equal(t, want, got, seen)
	}
}
