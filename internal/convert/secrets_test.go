package convert

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/converttest"
)

func TestNoVariableIsPrintedUnlessAskedFor(t *testing.T) {
	objects, chosen := parse(t,
		old("syn.tools/v1alpha1", "GitRepo", "", "r", `apiSecretRef: {name: git}, path: a, repoName: b, ciVariables: [
			{name: DOCKER_AUTH_CONFIG, value: '{"auths": {"a": {"auth": "asked-1"}}}'}, {name: GH_PAT, value: asked-2},
			{name: MIRROR, value: "https://asked-3@host/a"},
			{name: A, value: hush-masked, gitlabOptions: {masked: true}}]`),
		old("capsule.clastix.io/v1beta2", "GlobalTenantResource", "", "g", `resources: [{rawItems: [{
			apiVersion: v1, kind: Pod,
			metadata: {name: p, annotations: {kapp.k14s.io/original: hush-original}},
			spec: {containers: [{name: c, env: [{name: A, value: asked-4}]}]}}]}]`),
	), options(t)
	result, err := Convert(objects, chosen)
	require.NoError(t, err)
	output := encoded(t, result)
	assert.NotRegexp(t, "asked-|"+converttest.Secret, output)
	assert.Contains(t, output,
		`{"name":"GH_PAT","valueFrom":{"secretKeyRef":{"key":"GH_PAT","name":"r-ci-variables"}}}`)
	assert.Equal(t, true, result.Objects[1].Object["spec"].(fields)["suspend"], "no copy gets the placeholder")

	chosen.ShowValues = true
	result, err = Convert(objects, chosen)
	require.NoError(t, err)
	assert.Regexp(t, "asked-1.*asked-2.*asked-3.*asked-4", encoded(t, result))
	assert.NotContains(t, encoded(t, result), converttest.Secret)
}

func TestNoClusterInheritsAPlaceholderForAFile(t *testing.T) {
	const files = `clusterTemplate: {gitRepoTemplate: {templateFiles: {a: plain, b: "postgres://app:hush-url@db"}}}`
	result := convertAll(t, old("syn.tools/v1alpha1", "TenantTemplate", "", "default", files))
	assert.Contains(t, encoded(t, result.Objects), `"templateFiles":{"a":"plain"}`)
	assert.Equal(t, 1, result.Count(Lost))
}

func TestOnlyAClusterThatAwaitsItsAgentGetsABootstrapToken(t *testing.T) {
	chosen := options(t)
	chosen.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for rest, marked := range map[string]string{
		`uid: a}, status: {bootstrapToken: {tokenValid: true, validUntil: "2030-01-02T00:00:00Z"}`: "",
		`uid: a}, status: {bootstrapToken: {tokenValid: true, validUntil: "2029-12-31T00:00:00Z"}`: "spent",
		`uid: a}, status: {bootstrapToken: {token: hush-used, validUntil: "2030-01-02T00:00:00Z"}`: "spent",
		`uid: a`:     "",
		`labels: {}`: "spent",
	} {
		const head = `{apiVersion: syn.tools/v1alpha1, kind: Cluster, spec: {tenantRef: {name: t}}, metadata: {name: c, `
		result, err := Convert(parse(t, head+rest+"}}"), chosen)
		require.NoError(t, err)
		assert.Equal(t, marked, result.Objects[0].GetAnnotations()[v1alpha1.AnnotationBootstrapToken], rest)
	}
}
