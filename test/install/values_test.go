package install

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/test/upstream"
)

func TestWrongValuesAreRefusedByName(t *testing.T) {
	for values, says := range map[string]string{
		`{group: {matrix: false}}`:                              "'group'",
		`{groups: {bundles: false}}`:                            "'bundles'",
		`{groups: {matrix: "no"}}`:                              "/groups/matrix",
		`{settings: {resync: daily}}`:                           "/settings/resync",
		`{settings: {teardown-window: 0s}}`:                     "/settings/teardown-window",
		`{settings: {teardown-limit: 5000}}`:                    "/settings/teardown-limit",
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
	for _, file := range []string{"_settings.tpl", "_pod.tpl"} {
		content, err := os.ReadFile(filepath.Join(env.Chart(), "templates", file))
		require.NoError(t, err)
		inChart = append(inChart, variables.FindAllString(string(content), -1)...)
	}
	known := variables.FindAllString(
		must(t, "", stack.Pawl, "trigger", "--help")+must(t, "", stack.Pawl, "worker", "--help"), -1)
	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(known))),
		slices.Compact(slices.Sorted(slices.Values(inChart))))
}

// manifests are what the chart makes of some values, by KIND/NAME.
type manifests map[string]string

func render(t *testing.T, values string) manifests {
	printed, err := helm(t, "template", env.Chart(), values)
	require.NoError(t, err, printed)
	rendered := manifests{}
	for document := range strings.SplitSeq(printed, "\n---\n") {
		var obj metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &obj))
		rendered[obj.Kind+"/"+obj.Name] = document
	}
	return rendered
}

func (m manifests) decode(t *testing.T, name string, into any) {
	require.NotEmpty(t, m[name], "%s is not rendered", name)
	require.NoError(t, yaml.Unmarshal([]byte(m[name]), into))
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
  extraVolumeMounts: [{name: roots, mountPath: /roots}]`).decode(t, "Deployment/pawl-worker", &worker)
	pod := worker.Spec.Template
	assert.Subset(t, pod.Labels, map[string]string{"team": "platform", "app.kubernetes.io/component": "worker"})
	assert.Equal(t, []any{"pull", "infra", "", "roots"},
		[]any{
			pod.Spec.ImagePullSecrets[0].Name,
			pod.Spec.NodeSelector["pool"],
			pod.Spec.PriorityClassName,
			pod.Spec.Volumes[0].Name,
		})
	assert.Subset(t, pod.Spec.Containers[0].Env, []corev1.EnvVar{
		{
			Name:  "PAWL_RESYNC",
			Value: "0",
		},
		{Name: "PAWL_PROTECTED_NAMESPACES", Value: "a,b"},
		{Name: "PAWL_PROTECT_BY_DEFAULT", Value: "true"},
		{Name: "HTTPS_PROXY", Value: "http://proxy:3128"},
	})
}

func TestReleasesOwnNamespaceBelongsToNoTenant(t *testing.T) {
	rendered := render(t, `{systemNamespace: elsewhere, settings: {protected-namespaces: [a]}}`)
	for _, component := range components {
		var deployment appsv1.Deployment
		rendered.decode(t, "Deployment/pawl-"+component, &deployment)
		protected := corev1.EnvVar{Name: "PAWL_PROTECTED_NAMESPACES", Value: "a," + namespace}
		assert.Contains(t, deployment.Spec.Template.Spec.Containers[0].Env, protected)
	}
}

func TestMonitoringFindsThePodsAndHasTheAlerts(t *testing.T) {
	rendered := render(t, `{monitoring: {podMonitor: true, prometheusRule: true, labels: {release: prometheus}}}`)
	var monitor struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct{ Port string }
		}
	}
	rendered.decode(t, "PodMonitor/pawl", &monitor)
	require.Len(t, monitor.Spec.PodMetricsEndpoints, 1)
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
	require.NoError(t, err)
	for _, component := range components {
		var deployment appsv1.Deployment
		rendered.decode(t, "Deployment/pawl-"+component, &deployment)
		container := deployment.Spec.Template.Spec.Containers[0]
		assert.Equal(t, deployment.Namespace, monitor.Metadata.Namespace)
		assert.True(t, selector.Matches(labels.Set(deployment.Spec.Template.Labels)), component)
		assert.Contains(t, container.Ports,
			corev1.ContainerPort{Name: monitor.Spec.PodMetricsEndpoints[0].Port, ContainerPort: 8080})
	}

	var rule struct {
		Metadata metav1.ObjectMeta
		Spec     map[string]any
	}
	rendered.decode(t, "PrometheusRule/pawl", &rule)
	alerts, err := os.ReadFile(filepath.Join(env.Chart(), "files", "alerts.yaml"))
	require.NoError(t, err)
	spec, err := yaml.Marshal(rule.Spec)
	require.NoError(t, err)
	assert.YAMLEq(t, string(alerts), string(spec))
	assert.Equal(t, []string{"prometheus", "prometheus"},
		[]string{monitor.Metadata.Labels["release"], rule.Metadata.Labels["release"]})
}

func TestMonitoringFitsThePrometheusOperatorsCRDs(t *testing.T) {
	rendered := render(t, `{monitoring: {podMonitor: true, prometheusRule: true, labels: {release: prometheus}}}`)
	for kind, plural := range map[string]string{"PodMonitor": "podmonitors", "PrometheusRule": "prometheusrules"} {
		crd := "--filename=" + upstream.Path(t, "prometheus-operator/monitoring.coreos.com_"+plural+".yaml")
		must(t, "", "kubectl", "create", crd)
		t.Cleanup(func() { must(t, "", "kubectl", "delete", crd) })
		must(t, "", "kubectl", "wait", "--for=condition=Established", crd)

		var written, stored map[string]any
		rendered.decode(t, kind+"/pawl", &written)
		answer := must(t, rendered[kind+"/pawl"], "kubectl", "create", "--validate=strict", "-o=yaml", "--filename=-")
		require.NoError(t, yaml.Unmarshal([]byte(answer), &stored))
		assert.Equal(t, written["spec"], stored["spec"], "nothing is pruned, and no default shows as a difference")
	}
}

func TestEveryPodIsProbedWherePawlListens(t *testing.T) {
	separate := render(t, "")
	for name, rendered := range map[string]manifests{
		"Deployment/pawl-trigger": separate, "Deployment/pawl-worker": separate,
		"StatefulSet/pawl-temporal": render(t, bundled),
	} {
		var workload appsv1.Deployment // A StatefulSet has its template in the same place.
		rendered.decode(t, name, &workload)
		container := workload.Spec.Template.Spec.Containers[0]
		assert.Contains(t, container.Env, corev1.EnvVar{Name: "PAWL_LISTEN", Value: ":8080"}, name)
		assert.Contains(t, container.Ports, corev1.ContainerPort{Name: "http", ContainerPort: 8080}, name)
		probes := map[string]*corev1.Probe{"/healthz": container.LivenessProbe, "/readyz": container.ReadinessProbe}
		for path, probe := range probes {
			require.NotNil(t, probe, name)
			assert.Equal(t, &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}, probe.HTTPGet, name)
		}
	}
}

func TestNoToolPrunesWhatHoldsOrGuardsObjects(t *testing.T) {
	rendered := render(t, "")
	require.Contains(t, rendered, "CustomResourceDefinition/clusters.pawl.dev")
	for name := range rendered {
		var obj metav1.PartialObjectMetadata
		rendered.decode(t, name, &obj)
		assert.NotContains(t, obj.APIVersion, "monitoring.coreos.com", "a cluster need not have those kinds")
		stays := obj.Kind == "CustomResourceDefinition" || strings.HasPrefix(obj.Kind, "ValidatingAdmissionPolicy")
		assert.Equal(t, stays, obj.Annotations["helm.sh/resource-policy"] == "keep", name)
		assert.Equal(t, stays, obj.Annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false", name)
	}
}

func TestWorkersAreToldWhichSecretsArePawlsOwn(t *testing.T) {
	var worker appsv1.Deployment
	render(t, `
temporal: {tls: {clientSecret: {name: client}}, apiKeySecret: {name: key}}
vault: {address: "https://v", auth: {method: approle, approle: {roleID: pawl, secretIDSecret: {name: id}}}}`,
	).decode(t, "Deployment/pawl-worker", &worker)
	own := corev1.EnvVar{Name: "PAWL_OWN_SECRETS", Value: "pawl-system/client,pawl-system/key,pawl-system/id"}
	assert.Contains(t, worker.Spec.Template.Spec.Containers[0].Env, own)
}
