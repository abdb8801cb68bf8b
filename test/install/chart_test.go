package install

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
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
	require.NoError(t, os.WriteFile(crd, []byte(strings.ReplaceAll(string(content), " gitRepoRevision:", " formerName:")), 0o600))
	printed, err := helm(t, "install", older, bundled)
	require.NoError(t, err, printed)
	assert.Contains(t, printed, "port-forward pawl-temporal-0")
	const tenant = `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-kept}, spec: {gitRepoRevision: main}}`
	kubectl(t, "wait --for=condition=Established crd/tenants.pawl.dev")
	require.ErrorContains(t, env.Apply(t.Context(), "---\n"+tenant), "gitRepoRevision")

	// The namespace enforces the restricted standard, so a pod that exists has met it.
	for _, component := range components {
		await(t, "deployment/pawl-"+component+" -n pawl-system -o=jsonpath={.status.replicas}", "2")
		budget := kubectl(t, "get pdb/pawl-"+component+" -n pawl-system -o=jsonpath={.spec.selector}")
		assert.Equal(t, kubectl(t, "get deployment/pawl-"+component+" -n pawl-system -o=jsonpath={.spec.selector}"), budget)
	}
	var temporal appsv1.StatefulSet
	require.NoError(t, env.kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "pawl-temporal"}, &temporal))
	pod := &corev1.Pod{Spec: temporal.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.Volumes = namespace, "pawl-temporal-0", append(pod.Spec.Volumes, corev1.Volume{Name: temporal.Spec.VolumeClaimTemplates[0].Name})
	require.NoError(t, env.kube.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
	pod.Spec.SecurityContext = nil
	require.ErrorContains(t, env.kube.Create(t.Context(), pod, client.DryRunAll), "violates PodSecurity")

	release(t, group.All(), "")
	shared, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	for _, manifest := range shared {
		live := manifest.DeepCopy()
		require.NoError(t, env.kube.Get(t.Context(), client.ObjectKeyFromObject(live), live))
		assert.True(t, object.Covers(live.Object, manifest.Object), "%s is as `pawl install` would apply it", object.RefOf(live))
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) { require.NoError(c, env.Apply(t.Context(), "---\n"+tenant)) }, patience, glance)

	release(t, group.Set{group.Trust}, "")
	assert.NotContains(t, kubectl(t, "get clusterrole/pawl:worker -o=yaml"), "tenants")
	must(t, "", stack.Helm, "uninstall", "pawl", "--namespace="+namespace)
	kubectl(t, "get tenant/t-kept crd/bundles.pawl.dev validatingadmissionpolicybinding/cluster-status.pawl.dev")
	assert.Empty(t, kubectl(t, "get deployments,statefulsets,serviceaccounts,pdb,roles,rolebindings,clusterroles,clusterrolebindings -A -l app.kubernetes.io/name=pawl -o=name"))

	release(t, group.All(), "")
	kubectl(t, "get tenant/t-kept")
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	for values, says := range map[string]string{
		`{group: {matrix: false}}`:                              "'group'",
		`{groups: {bundles: false}}`:                            "'bundles'",
		`{groups: {matrix: "no"}}`:                              "/groups/matrix",
		`{settings: {resync: daily}}`:                           "/settings/resync",
		`{settings: {secret-namespaces: git}}`:                  "/settings/secret-namespaces",
		`{settings: {vault-mount: kv}}`:                         "'vault-mount'",
		`{worker: {replicas: -1}}`:                              "/worker/replicas",
		`{temporal: {address: "https://temporal:7233"}}`:        "/temporal/address",
		`{rbac: {copiedKinds: [{resources: [NetworkPolicy]}]}}`: "/rbac/copiedKinds/0",
		`{vault: {auth: {method: ldap}}}`:                       "/vault/auth/method",

		`{image: {repository: ""}}`:                                "set image.repository",
		`{temporal: {address: ""}}`:                                "name a Temporal in temporal.address",
		`{temporal: {bundled: {enabled: true}}}`:                   "either the bundled Temporal or an existing one",
		`{vault: {address: "https://v", auth: {method: token}}}`:   "needs vault.auth.token.secret.name",
		`{vault: {address: "https://v", auth: {method: approle}}}`: "needs vault.auth.approle.roleID",
		`{groups: {onboarding: false, replication: false, trust: false, matrix: false, automations: false, operators: false}}`: "every group is off",
	} {
		printed, err := helm(t, "template", env.Chart(), values)
		assert.Error(t, err, values)
		assert.Contains(t, printed, says, values)
	}
}

func TestEverySettingHasAValue(t *testing.T) {
	var schema struct {
		Properties struct {
			Settings struct{ Properties map[string]any }
		}
	}
	content, err := os.ReadFile(filepath.Join(env.Chart(), "values.schema.json"))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(content, &schema))
	var inChart []string
	for flag := range schema.Properties.Settings.Properties {
		inChart = append(inChart, "PAWL_"+strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
	}
	variables := regexp.MustCompile(`PAWL_[A-Z_]+[A-Z]`)
	for _, file := range []string{"_settings.tpl", "deployments.yaml"} {
		content, err := os.ReadFile(filepath.Join(env.Chart(), "templates", file))
		require.NoError(t, err)
		inChart = append(inChart, variables.FindAllString(string(content), -1)...)
	}
	known := variables.FindAllString(must(t, "", stack.Pawl, "trigger", "--help")+must(t, "", stack.Pawl, "worker", "--help"), -1)
	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(known))), slices.Compact(slices.Sorted(slices.Values(inChart))))
}

// render returns the object of a kind and name that the chart makes of some values.
func render(t *testing.T, values, kind, name string, into any) {
	printed, err := helm(t, "template", env.Chart(), values)
	require.NoError(t, err, printed)
	for document := range strings.SplitSeq(printed, "\n---\n") {
		var obj unstructured.Unstructured
		if require.NoError(t, yaml.Unmarshal([]byte(document), &obj.Object)); obj.GetKind() == kind && obj.GetName() == name {
			require.NoError(t, yaml.Unmarshal([]byte(document), into))
			return
		}
	}
	require.Fail(t, "not rendered", "%s %s", kind, name)
}

func TestPodsTakeTheirValues(t *testing.T) {
	var worker appsv1.Deployment
	render(t, `
imagePullSecrets: [{name: pull}]
settings: {resync: 0, protected-namespaces: [a, b], protect-by-default: true}
trigger: {priorityClassName: other}
worker:
  nodeSelector: {pool: infra}
  podLabels: {team: platform, app.kubernetes.io/component: ignored}
  extraEnv: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
  extraVolumes: [{name: roots, configMap: {name: roots}}]
  extraVolumeMounts: [{name: roots, mountPath: /roots}]`, "Deployment", "pawl-worker", &worker)
	pod := worker.Spec.Template
	assert.Subset(t, pod.Labels, map[string]string{"team": "platform", "app.kubernetes.io/component": "worker"})
	assert.Equal(t, []any{"pull", "infra", "", "roots"}, []any{pod.Spec.ImagePullSecrets[0].Name, pod.Spec.NodeSelector["pool"], pod.Spec.PriorityClassName, pod.Spec.Volumes[0].Name})
	assert.Subset(t, pod.Spec.Containers[0].Env, []corev1.EnvVar{
		{Name: "PAWL_RESYNC", Value: "0"}, {Name: "PAWL_PROTECTED_NAMESPACES", Value: "a,b"}, {Name: "PAWL_PROTECT_BY_DEFAULT", Value: "true"}, {Name: "HTTPS_PROXY", Value: "http://proxy:3128"},
	})
}

func TestBundledTemporalStartsWithItsArguments(t *testing.T) {
	var set appsv1.StatefulSet
	render(t, bundled, "StatefulSet", "pawl-temporal", &set)
	port := freePort(t)
	here := strings.NewReplacer("0.0.0.0", "127.0.0.1", "7233", port, "8233", freePort(t), "/data/", t.TempDir()+"/")
	server := exec.CommandContext(t.Context(), env.Program(stack.Temporal), strings.Fields(here.Replace(strings.Join(set.Spec.Template.Spec.Containers[0].Args, " ")))...)
	server.SysProcAttr = &syscall.SysProcAttr{}
	stack.DieWithParent(server.SysProcAttr)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test has killed it.

	prepared := must(t, "", stack.Pawl, "install", "--skip-manifests", "--wait", "--temporal-address=127.0.0.1:"+port)
	assert.Contains(t, prepared, "temporal search attribute PawlTenant created")
	assert.NotContains(t, prepared, "customresourcedefinition")
}

func freePort(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, listener.Close())
	return port
}
