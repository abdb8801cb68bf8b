package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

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
	e := estate{scene: s, owner: &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.tenant}}}
	e.patch(e.owner, `{"metadata": {"labels": {"scene": %q}}}`, s.tenant)
	e.retireAtEnd(e.owner)
	return e
}

// retireAtEnd leaves the namespaces, which take long to delete and are in nobody's way.
func (e estate) retireAtEnd(obj client.Object) {
	e.Cleanup(func() {
		e.removeClusters()
		if e.exists(obj) {
			e.patch(obj, `{"spec": {"deletionPolicy": "Retain", "suspend": false}}`)
			require.NoError(e, client.IgnoreNotFound(env.kube.Delete(e.ctx, obj)))
			e.awaitGone(obj)
		}
	})
}

func (e estate) ns(stem any) string { return fmt.Sprint(e.tenant, "-", stem) }

func (e estate) namespaceObject(stem any, labels ...string) *corev1.Namespace {
	ns := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: e.ns(stem), Labels: map[string]string{v1alpha1.LabelTenant: e.tenant}},
	}
	for pair := range slices.Chunk(labels, 2) {
		ns.Labels[pair[0]] = pair[1]
	}
	return ns
}

// namespace creates one of the Tenant's, with further labels as keys and values in turn.
func (e estate) namespace(stem any, labels ...string) *corev1.Namespace {
	e.Helper()
	ns := e.namespaceObject(stem, labels...)
	e.create(ns)
	return ns
}

// numbered creates the namespaces from..to-1.
func (e estate) numbered(from, to int, labels ...string) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := from; i < to; i++ {
		group.Go(func() error { return env.kube.Create(e.ctx, e.namespaceObject(i, labels...)) })
	}
	require.NoError(e, group.Wait())
}

func (e estate) in(stem any, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: e.ns(stem), Name: name}
}

// expand puts the Tenant's name in place of TENANT.
func (e estate) expand(manifest string) string {
	return strings.ReplaceAll(manifest, "TENANT", e.tenant)
}

// set merges YAML into an object's spec.
func (e estate) set(obj client.Object, spec string) {
	e.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(e.expand(spec)))
	require.NoError(e, err)
	e.patch(obj, `{"spec": %s}`, encoded)
}

func (e estate) decodeSpec(obj client.Object, spec string) {
	e.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(e.expand(spec)))
	require.NoError(e, err)
	require.NoError(e, yaml.UnmarshalStrict(fmt.Appendf(nil, `{"spec": %s}`, encoded), obj))
}

func (e estate) createWith(obj client.Object, spec string) {
	e.Helper()
	e.decodeSpec(obj, spec)
	e.create(obj)
	e.retireAtEnd(obj)
}

func (e estate) resource(home any, name, spec string) *v1alpha1.TenantResource {
	e.Helper()
	r := &v1alpha1.TenantResource{ObjectMeta: e.in(home, name)}
	e.createWith(r, spec)
	return r
}

// bundle creates one for the Tenant's namespaces.
func (e estate) bundle(spec string) *v1alpha1.Bundle {
	e.Helper()
	b := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Name: e.name("trust")}}
	b.Spec.Target.NamespaceSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.LabelTenant: e.tenant},
	}
	e.createWith(b, spec)
	return b
}

func (e estate) kubectl(manifest string, args ...string) outcome {
	e.Helper()
	return e.command(e.expand(manifest), "kubectl", args...)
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
		require.True(t, e.exists(obj), "%T %s", obj, client.ObjectKeyFromObject(obj))
	})
}

func (e estate) data(stem any, name string) map[string]string {
	configMap := &corev1.ConfigMap{ObjectMeta: e.in(stem, name)}
	e.exists(configMap)
	return configMap.Data
}

func (e estate) awaitData(stem any, name string, want map[string]string) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) { require.Equal(t, want, e.data(stem, name)) })
}

// grants returns the role bindings of a namespace, as "role: subject, subject".
func (e estate) grants(stem any) []string {
	var bindings rbacv1.RoleBindingList
	require.NoError(e, env.kube.List(e.ctx, &bindings, client.InNamespace(e.ns(stem))))
	var grants []string
	for _, binding := range bindings.Items {
		var subjects []string
		for _, subject := range binding.Subjects {
			subjects = append(subjects, strings.TrimPrefix(subject.Namespace+"/"+subject.Name, "/"))
		}
		grants = append(grants, binding.RoleRef.Name+": "+strings.Join(subjects, ", "))
	}
	return slices.Sorted(slices.Values(grants))
}

func (e estate) configMapsOf(obj v1alpha1.Replicator) []corev1.ConfigMap {
	key, value, _ := strings.Cut(replication.OwnerOf(obj).Selector(), "=")
	var list corev1.ConfigMapList
	require.NoError(e, env.kube.List(e.ctx, &list, client.MatchingLabels{key: value}))
	return list.Items
}

// writesDuring returns what Pawl sends to the Tenant's namespaces meanwhile, but for the statuses and events of TenantResources.
func (e estate) writesDuring(do func()) []stack.Write {
	e.Helper()
	writes := func() []stack.Write {
		return slices.DeleteFunc(e.writesByPawl(""), func(w stack.Write) bool {
			return !strings.HasPrefix(w.Namespace, e.tenant+"-") || strings.HasPrefix(w.Resource, "tenantresources") ||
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
