package steps

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fixture"
)

func TestSchemaRefusesWhatWouldHoldPawlUp(t *testing.T) {
	s := parallel(t)
	const bridge = "synapse: {name: a}, port: 1, image: a, "
	for _, quantity := range []string{"'1e-999999999'", "'1e1.5'", "'" + strings.Repeat("9", 99) + "'"} {
		for field, spec := range map[string]string{
			"spec.resources.limits.memory": "resources: {limits: {memory: QUANTITY}}",
			"spec.storage.size":            "storage: {size: QUANTITY}",
			"resourceFieldRef.divisor":     "env: [{name: A, valueFrom: {resourceFieldRef: {resource: a, divisor: QUANTITY}}}]",
		} {
			assert.ErrorContains(
				t,
				s.tryCreate("Bridge", "a", bridge+strings.ReplaceAll(spec, "QUANTITY", quantity)),
				field,
			)
		}
	}
	for _, spec := range []string{"resources: {limits: {memory: 512MB}}", "storage: {size: 512MB}"} {
		assert.ErrorContains(t, s.tryCreate("Bridge", "a", bridge+spec), "a quantity such as 512Mi")
	}
	assert.NoError(
		t,
		s.tryCreate("Bridge", "a", bridge+"resources: {limits: {a: 1, b: '.5', c: 1.5Gi, d: '12e6', e: 5m}}"),
	)
	assert.ErrorContains(
		t,
		s.tryCreate("Cluster", "a", "tenantRef: {name: t}, facts: {a: "+strings.Repeat("x", 880_000)+"}"),
		"the facts are limited to 256 KiB",
	)
}

func TestObjectWithNoRoomForItsStatusGetsAShortOneOrAnEvent(t *testing.T) {
	s := parallel(t)
	reportOn := func(c *v1alpha1.Cluster) error {
		long := v1alpha1.ClusterStatus{GitHostKeys: strings.Repeat("x", 900_000)}
		return s.activities.Lifecycle.Kube.Report(s.Ctx, status.Report{
			Target: step.Target{Ref: s.ref(c)}, Fields: step.StatusOf(&long, &long.GitHostKeys),
			Outcome: run.Outcome{State: run.Ready, Reason: run.ReasonSucceeded, Message: "Up to date"},
		})
	}
	sized := func(stem string, size int) *v1alpha1.Cluster {
		c := s.Draft(stem, fixture.NoRepo)
		c.Labels, c.Spec.GitRepoTemplate = nil, &v1alpha1.GitRepoTemplate{}
		c.Spec.GitRepoTemplate.TemplateFiles = map[string]string{"a": strings.Repeat("x", size)}
		return c
	}
	large := sized("large", 900_000)
	s.Create(large)
	defer s.Delete(large)
	require.NoError(t, reportOn(large))
	require.True(t, s.Exists(large))
	assert.True(t, status.Stalled(large.Status.RunStatus))
	assert.Contains(t, s.AwaitEvent(large, "TooLarge").Message, "is larger than Kubernetes stores")

	// etcd takes 1.5 MiB, less its own few bytes.
	full := sized("full", 1536<<10)
	for size := 1536 << 10; env.kube.Create(s.Ctx, full) != nil; size -= 200 {
		require.Greater(t, size, 1530<<10)
		full = sized("full", size)
	}
	defer s.Delete(full)
	assert.True(t, step.IsPermanent(reportOn(full)))
	s.AwaitEvent(full, "TooLarge")
}

func TestManifestWithAnEndlessQuantityNeverReachesTheAPIServer(t *testing.T) {
	s := parallel(t)
	quota := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: v1, kind: ResourceQuota,
  metadata: {name: a, namespace: default}, spec: {hard: {cpu: "1e-999999999"}}}`), &quota.Object))
	_, applyErr := s.activities.Lifecycle.Kube.Apply(s.Ctx, kube.Write{Desired: quota})
	_, tryErr := kube.Write{Desired: quota}.Try(s.Ctx)
	for _, err := range []error{applyErr, tryErr} {
		assert.ErrorContains(t, err, "ResourceQuota default/a: spec.hard.cpu must be a quantity")
		assert.True(t, step.IsPermanent(err))
	}
}

func TestBadTimeFromAnAgentBreaksNoList(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", fixture.NoRepo)
	s.kubectl("patch", "cluster.pawl.dev", c.Name, "--subresource=status", "--type=merge",
		`--patch={"status": {"bootstrapToken": {"tokenValid": true, "validUntil": "2030-01-01t00:00:00z"}}}`)
	defer s.kubectl("patch", "cluster.pawl.dev", c.Name, "--subresource=status", "--type=merge",
		`--patch={"status": {"bootstrapToken": null}}`)
	var clusters v1alpha1.ClusterList
	require.NoError(
		t,
		s.activities.Lifecycle.Kube.ListInto(
			s.Ctx,
			&clusters,
			"list",
			s.ref(c),
			client.MatchingLabels{"scene": s.Tenant},
		),
	)
	assert.Len(t, clusters.Items, 1)
	_, err := s.activities.Lifecycle.Kube.GetObject(s.Ctx, s.ref(c))
	assert.NoError(t, err)
}
