package olm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators/olm"
)

const (
	nodeAffinity = "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}"
	antiAffinity = "podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}"
	podAffinity  = "podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}"
)

const equippedPod = `pause:3.10
                    env: [{name: A, value: old}, {name: B, value: $(A)}]
                    envFrom: [{secretRef: {name: a}}]
                    volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}, {name: c, mountPath: /c}]
                  - {name: proxy, image: proxy, resources: {requests: {cpu: 1}}}
                initContainers: [{name: init, image: init}]
                volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]
                nodeSelector: {os: linux}
                tolerations: [{key: a, operator: Exists}]
                affinity: {` + nodeAffinity + ", " + antiAffinity + "}\n"

func decoded[T any](t *testing.T, text string) (value T) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func configured(t *testing.T, config string) corev1.PodSpec {
	files := example(t, "greeter.v1.0.0", edit{csvFile, "pause:3.10\n", equippedPod})
	plan := render(t, files, olm.Options{Config: decoded[*v1alpha1.OperatorConfig](t, config)})
	return last[appsv1.Deployment](t, plan, "Deployment").Spec.Template.Spec
}

func TestConfigIsMergedAsOLMDoes(t *testing.T) {
	const condition = "{name: OPERATOR_CONDITION_NAME, value: greeter.v1.0.0}"
	pod := configured(t, `
env: [{name: C, value: new}, {name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]
envFrom: [{secretRef: {name: a}}, {secretRef: {name: a}, prefix: X_}]
resources: {limits: {memory: 1Gi}}
volumes: [{name: a, secret: {secretName: s}}, {name: d, emptyDir: {}}]
volumeMounts: [{name: a, mountPath: /moved}, {name: d, mountPath: /b}, {name: d, mountPath: /d, subPath: d}]
nodeSelector: {pool: infra}
tolerations: [{key: a, operator: Exists}, {key: a, value: b}]`)
	assert.Equal(t, decoded[[]corev1.EnvVar](t, `[{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}},
		{name: B, value: $(A)}, {name: C, value: new}, `+condition+`]`), pod.Containers[0].Env)
	assert.Equal(t, decoded[[]corev1.VolumeMount](t, `[{name: c, mountPath: /c}, {name: a, mountPath: /moved},
		{name: d, mountPath: /b}, {name: d, mountPath: /d, subPath: d}]`), pod.Containers[0].VolumeMounts)
	for _, c := range pod.Containers {
		assert.Equal(t, decoded[corev1.ResourceRequirements](t, `limits: {memory: 1Gi}`), c.Resources)
		assert.Len(t, c.EnvFrom, 2)
	}
	assert.Equal(t, []corev1.Container{{Name: "init", Image: "init"}}, pod.InitContainers)
	assert.Equal(t, decoded[[]corev1.Volume](t,
		`[{name: a, secret: {secretName: s}}, {name: b, emptyDir: {}}, {name: d, emptyDir: {}}]`), pod.Volumes)
	assert.Equal(t, map[string]string{"pool": "infra"}, pod.NodeSelector)
	assert.Equal(
		t,
		decoded[[]corev1.Toleration](t, `[{key: a, operator: Exists}, {key: a, value: b}]`),
		pod.Tolerations,
	)

	assert.Equal(t, configured(t, "null"), configured(t, "{}"))
	emptied := configured(t, "{nodeSelector: {}, resources: {}}")
	assert.Empty(t, emptied.NodeSelector)
	assert.Zero(t, emptied.Containers[1].Resources)
}

func TestAffinityIsReplacedPartByPart(t *testing.T) {
	for config, want := range map[string]string{
		"null":                  "{" + nodeAffinity + ", " + antiAffinity + "}",
		"{}":                    "null",
		"{" + podAffinity + "}": "{" + nodeAffinity + ", " + antiAffinity + ", " + podAffinity + "}",
		"{podAntiAffinity: {}}": "{" + nodeAffinity + "}",
		"{nodeAffinity: {}, podAntiAffinity: {}}": "null",
	} {
		assert.Equal(t, decoded[*corev1.Affinity](t, want), configured(t, "affinity: "+config).Affinity, config)
	}
}

func TestUsersGetNoRightsOnPawlsOwnKinds(t *testing.T) {
	for group, want := range map[string]bool{"greeter.example.com": true, "pawl.dev": false} {
		files := example(t, "greeter.v1.0.0", edit{csvFile, "greeter.example.com", group},
			edit{crdFile, "greeter.example.com", group})
		aggregates := false
		for _, role := range ofKind(render(t, files, olm.Options{}), "ClusterRole") {
			aggregates = aggregates || role.GetLabels()["rbac.authorization.k8s.io/aggregate-to-admin"] != ""
		}
		assert.Equal(t, want, aggregates, group)
	}
}
