package e2e

import (
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/test/stack"
)

// estate is a scene whose Tenant has namespaces. Each is named after the Tenant.
type estate struct {
	*scene
	owner *v1alpha1.Tenant
}

func withNamespaces(s *scene) estate {
	e := estate{scene: s, owner: &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}}
	e.Patch(e.owner, `{"metadata": {"labels": {"scene": %q}}}`, s.Tenant)
	e.retireAtEnd(e.owner)
	return e
}

// retireAtEnd leaves the namespaces, which take long to delete and are in nobody's way.
func (e estate) retireAtEnd(obj client.Object) {
	e.Cleanup(func() {
		e.removeClusters()
		if e.Exists(obj) {
			e.Patch(obj, `{"spec": {"deletionPolicy": "Retain", "suspend": false}}`)
			require.NoError(e, client.IgnoreNotFound(env.kube.Delete(e.Ctx, obj)))
			e.awaitGone(obj)
		}
	})
}

func (e estate) createWith(obj client.Object, spec string) {
	e.Helper()
	e.DecodeSpec(obj, spec)
	e.Create(obj)
	e.retireAtEnd(obj)
}

func (e estate) resource(home any, name, spec string) *v1alpha1.TenantResource {
	e.Helper()
	r := &v1alpha1.TenantResource{ObjectMeta: e.In(home, name)}
	e.createWith(r, spec)
	return r
}

// bundle creates one for the Tenant's namespaces.
func (e estate) bundle(spec string) *v1alpha1.Bundle {
	e.Helper()
	b := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("trust")}}
	b.Spec.Target.NamespaceSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.LabelTenant: e.Tenant},
	}
	e.createWith(b, spec)
	return b
}

func (e estate) kubectl(manifest string, args ...string) outcome {
	e.Helper()
	return e.command(e.Expand(manifest), "kubectl", args...)
}

func (e estate) apply(manifest string) {
	e.Helper()
	o := e.kubectl(manifest, "apply", "-f", "-")
	require.Zero(e, o.code, o.stderr)
}

// awaitCounts waits until the owner is Ready with those counts.
func (e estate) awaitCounts(obj v1alpha1.Replicator, namespaces, copies int) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) {
		requireReason(t, e.scene, obj, "Succeeded")
		counts := obj.GetReplicationStatus()
		require.NotNil(t, counts.Namespaces)
		require.Equal(t, []int{namespaces, copies}, []int{int(*counts.Namespaces), int(*counts.Copies)})
	})
}

// awaitThere also fills obj.
func (e estate) awaitThere(obj client.Object) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) {
		require.True(t, e.Exists(obj), "%T %s", obj, client.ObjectKeyFromObject(obj))
	})
}

func (e estate) awaitData(stem any, name string, want map[string]string) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) { require.Equal(t, want, e.Data(stem, name)) })
}

func (e estate) configMapsOf(obj v1alpha1.Replicator) []corev1.ConfigMap {
	key, value, _ := strings.Cut(replication.OwnerOf(obj).Selector(), "=")
	var list corev1.ConfigMapList
	require.NoError(e, env.kube.List(e.Ctx, &list, client.MatchingLabels{key: value}))
	return list.Items
}

// writesDuring returns what Pawl sends to the Tenant's namespaces meanwhile, but for the statuses and events of TenantResources.
func (e estate) writesDuring(do func()) []stack.Write {
	e.Helper()
	writes := func() []stack.Write {
		return slices.DeleteFunc(e.writesByPawl(""), func(w stack.Write) bool {
			return !strings.HasPrefix(w.Namespace, e.Tenant+"-") || strings.HasPrefix(w.Resource, "tenantresources") ||
				w.Resource == "events"
		})
	}
	before := len(writes())
	do()
	return writes()[before:]
}

func namespacesOf(writes []stack.Write) []string {
	seen := map[string]bool{}
	for _, write := range writes {
		seen[write.Namespace] = true
	}
	return slices.Sorted(maps.Keys(seen))
}
