package install

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

const bundled = `{temporal: {address: "", bundled: {enabled: true}}}`

func TestReleaseIsInstalledUpgradedAndRemoved(t *testing.T) {
	removeAllAfter(t)
	older := t.TempDir()
	require.NoError(t, os.CopyFS(older, os.DirFS(env.Chart())))
	crd := filepath.Join(older, "files", "crds", "pawl.dev_tenants.yaml")
	content, err := os.ReadFile(crd)
	require.NoError(t, err)
	require.NoError(t,
		os.WriteFile(crd, []byte(strings.ReplaceAll(string(content), " gitRepoRevision:", " formerName:")), 0o600))
	must(t, "", stack.Pawl, "install", "--groups=onboarding")
	printed, err := helm(t, "install", older, bundled, "--take-ownership", "--force-conflicts")
	require.NoError(t, err, printed)
	assert.Contains(t, printed, "port-forward pawl-temporal-0")
	const tenant = `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-kept}, spec: {gitRepoRevision: main}}`
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		printed, _ := try(t, "---\n"+tenant, "kubectl", "apply", "--server-side", "--dry-run=server", "--filename=-")
		require.Contains(c, printed, "gitRepoRevision")
	}, patience, glance)

	var temporal appsv1.StatefulSet
	require.NoError(t,
		env.kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "pawl-temporal"}, &temporal))
	pod := &corev1.Pod{Spec: temporal.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.Volumes = namespace, "pawl-temporal-0", append(pod.Spec.Volumes,
		corev1.Volume{Name: temporal.Spec.VolumeClaimTemplates[0].Name})
	require.NoError(t, env.kube.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
	pod.Spec.SecurityContext = nil
	require.ErrorContains(t, env.kube.Create(t.Context(), pod, client.DryRunAll), "violates PodSecurity")

	release(t, group.All(), "")
	// The namespace enforces the restricted standard, so a pod that exists has met it.
	for _, component := range components {
		await(t, "deployment/pawl-"+component+" -n pawl-system -o=jsonpath={.status.replicas}", "2")
		budget := kubectl(t, "get pdb/pawl-"+component+" -n pawl-system -o=jsonpath={.spec.selector}")
		assert.Equal(t, kubectl(t, "get deployment/pawl-"+component+" -n pawl-system -o=jsonpath={.spec.selector}"),
			budget)
	}
	shared, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	for _, manifest := range shared {
		live := manifest.DeepCopy()
		require.NoError(t, env.kube.Get(t.Context(), client.ObjectKeyFromObject(live), live))
		assert.True(t, object.Covers(live.Object, manifest.Object), "%s is as `pawl install` would apply it",
			object.RefOf(live))
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) { require.NoError(c, env.Apply(t.Context(), "---\n"+tenant)) },
		patience, glance)

	release(t, group.Set{group.Trust}, "")
	assert.NotContains(t, kubectl(t, "get clusterrole/pawl:worker -o=yaml"), "tenants")
	must(t, "", stack.Helm, "uninstall", "pawl", "--namespace="+namespace)
	kubectl(t, "get tenant/t-kept crd/bundles.pawl.dev validatingadmissionpolicybinding/cluster-status.pawl.dev")
	assert.Empty(t,
		kubectl(
			t,
			"get deployments,statefulsets,serviceaccounts,pdb,roles,rolebindings,clusterroles,clusterrolebindings -A -l app.kubernetes.io/name=pawl -o=name",
		))

	release(t, group.All(), "")
	kubectl(t, "get tenant/t-kept")
}

func freePort(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, listener.Close())
	return port
}
