package e2e

import (
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// restoreFromBackup loses Pawl's objects and what the system namespace holds, and brings them back as a backup tool does:
// with new UIDs, no status, and no tokens of ServiceAccounts.
func (c *chaos) restoreFromBackup() {
	for _, p := range c.processes() {
		require.NoError(c, env.Kill(p.Name()))
	}
	repos := c.repoIDs()
	backup := c.backUp()
	for _, obj := range slices.Backward(backup) {
		obj = obj.DeepCopy()
		require.NoError(c,
			client.IgnoreNotFound(env.kube.Patch(c.Ctx, obj,
				client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))))
		require.NoError(c, client.IgnoreNotFound(env.kube.Delete(c.Ctx, obj)))
		c.awaitGone(obj)
	}
	for _, obj := range backup {
		if obj.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			continue
		}
		delete(obj.Object, "status")
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(obj.Object, "metadata", field)
		}
		c.Create(obj)
	}
	c.witness.restores++
	for _, p := range c.processes() {
		require.NoError(c, env.StartPawl(c.Ctx, configured(p)))
	}
	c.requireOrder()
	require.Equal(c, repos, c.repoIDs())
}

func (c *chaos) backUp() (backup []*unstructured.Unstructured) {
	add := func(kind schema.GroupVersionKind, options ...client.ListOption) {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		require.NoError(c, env.kube.List(c.Ctx, &list, options...))
		for i := range list.Items {
			backup = append(backup, &list.Items[i])
		}
	}
	// Pawl's own accounts are left, as they would come back with its chart.
	add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), client.InNamespace(namespace),
		client.HasLabels{v1alpha1.LabelManaged})
	add(corev1.SchemeGroupVersion.WithKind("Secret"), client.InNamespace(namespace))
	add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), client.InNamespace(namespace))
	add(v1alpha1.GroupVersion.WithKind(object.TenantTemplate.Name))
	for _, kind := range object.Kinds {
		add(v1alpha1.GroupVersion.WithKind(kind.Name))
	}
	return backup
}

func (c *chaos) repoIDs() map[string]int64 {
	ids := map[string]int64{}
	for _, name := range c.reposOf(chaosOrg) {
		repo, _, err := c.Gitea().GetRepo(chaosOrg, name)
		require.NoError(c, err)
		ids[name] = repo.ID
	}
	return ids
}
