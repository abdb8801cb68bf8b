package object

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/seeded"
)

func parsed(t require.TestingT, manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &obj.Object))
	return obj
}

func TestBadValueIsNamedAndLeftOut(t *testing.T) {
	for _, quantity := range []string{"1e-999999999", "1e999999999", "1e1.5", "1E+0100", strings.Repeat("9", 99_999)} {
		stored := parsed(t, `spec: {image: a, resources: {limits: {cpu: 1, memory: "`+quantity+`"}}}`)
		before := stored.DeepCopy()
		var s v1alpha1.Synapse
		require.NoError(t, Decode(stored.Object, &s))
		assert.Equal(t, "a", s.Spec.Image)
		assert.Len(t, s.Spec.Resources.Limits, 1)
		assert.Equal(t, before, stored)
		hold, message := CheckSpec(stored, &s)
		assert.Equal(t, InvalidSpec, hold)
		assert.Regexp(t, `^spec\.resources\.limits\.memory must be a quantity such as`, message)
	}
}

func TestBadTimeInAStatusStallsNothing(t *testing.T) {
	stored := parsed(t, `status: {bootstrapToken: {validUntil: "2030-01-01t00:00:00z", tokenValid: true}}`)
	var c v1alpha1.Cluster
	require.NoError(t, Decode(stored.Object, &c))
	assert.True(t, c.Status.BootstrapToken.TokenValid)
	hold, _ := CheckSpec(stored, &c)
	assert.Empty(t, hold)
}

func TestOnlyQuantitiesOfAManifestAreChecked(t *testing.T) {
	assert.NoError(t, CheckManifest(parsed(t, `{apiVersion: v1, kind: ConfigMap, data: {a: "1e-999999999"}}`)))
	pod := parsed(t, `{apiVersion: v1, kind: Pod, spec: {volumes: [{}, {emptyDir: {sizeLimit: "1e-999999999"}}]}}`)
	assert.ErrorContains(t, CheckManifest(pod), "spec.volumes[1].emptyDir.sizeLimit must be a quantity")
	otherCase := parsed(t, `LIMITS: {cpu: "1e-999999999"}`)
	assert.Error(t, CheckValues(otherCase.Object, &corev1.ResourceRequirements{}))
}

func TestAnyQuantityDecodes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		quantity := rapid.StringMatching(`[+-]?[0-9]{0,50}(\.[0-9]{0,50})?([KMGE]i|[nmkE]|[eE][+-]?[0-9.]{1,12})?`).
			Draw(t, "quantity")
		var s v1alpha1.Synapse
		require.NoError(t, Decode(parsed(t, `spec: {storage: {size: "`+quantity+`"}}`).Object, &s))
		if size := s.Spec.Storage.Size; size != nil {
			assert.Equal(t, size.Sign(), size.CmpInt64(0))
		}
	})
}

func TestSpecThatIsTooLargeNamesItsLargestField(t *testing.T) {
	stored := parsed(
		t,
		`spec: {displayName: a, gitRepoTemplate: {templateFiles: {a: `+strings.Repeat("x", MaxSpec)+`}}}`,
	)
	hold, message := CheckSpec(stored, &v1alpha1.Cluster{})
	assert.Equal(t, TooLarge, hold)
	assert.Equal(
		t,
		"The spec has 1024 KiB, and the limit is 1024 KiB: shorten spec.gitRepoTemplate.templateFiles.a",
		message,
	)
}
