package automations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
)

func withSpec[T any](t *testing.T, kind, spec string) *T {
	obj := new(T)
	manifest := "{apiVersion: pawl.dev/v1alpha1, kind: " + kind + ", metadata: {name: a}, spec: {" + spec + "}}"
	require.NoError(t, yaml.Unmarshal([]byte(manifest), obj))
	return obj
}

func TestHeirHasWhatItInheritsButNoSecretOfATemplate(t *testing.T) {
	templates := Templates{
		Defaults: withSpec[v1alpha1.TenantTemplate](t, "TenantTemplate", `
			additionalResources: {items: [{kind: Secret, stringData: {a: hush}}]},
			clusterTemplate: {facts: {env: prod, zone: "{{ .Name }}"},
				gitRepoTemplate: {ciVariables: [{name: A, value: hush}], templateFiles: {theirs: hush}}}`),
		Tenant: withSpec[v1alpha1.Tenant](t, "Tenant", "gitRepoRevision: v1"),
	}
	const own = "tenantRef: {name: a}, suspend: false, "
	written := withSpec[unstructured.Unstructured](t, "Cluster",
		own+"facts: {env: dev}, gitRepoTemplate: {templateFiles: {own: text}}")
	unchanged := written.DeepCopy()
	filled, err := templates.Fill(written)
	require.NoError(t, err)
	assert.Equal(t, withSpec[unstructured.Unstructured](t, "Cluster", own+`facts: {env: dev, zone: a},
		tenantGitRepoRevision: v1, gitRepoTemplate: {ciVariables: [{name: A}], templateFiles: {own: text}}`), filled)
	assert.Equal(t, unchanged, written)

	filled, err = templates.Fill(withSpec[unstructured.Unstructured](t, "Tenant", ""))
	require.NoError(t, err)
	assert.Equal(t, withSpec[unstructured.Unstructured](t, "Tenant", `additionalResources: {},
		clusterTemplate: {facts: {env: prod, zone: "{{ .Name }}"},
			gitRepoTemplate: {ciVariables: [{name: A}]}}`), filled)
}

func TestOnlyAnEditOfAfterFreesAStepFromAnApproval(t *testing.T) {
	const (
		signoff = "\n- {name: signoff, approval: {}}"
		held    = signoff + "\n- {name: first, after: [signoff], vaultSecret: {path: p}}"
		free    = signoff + "\n- {name: first, vaultSecret: {path: p}}"
		using   = "\n- {name: second, vaultSecret: {path: '${steps.first.path}/q'}}"
		named   = "\n- {name: second, after: [signoff], vaultSecret: {path: q}}"
		alone   = "\n- {name: second, vaultSecret: {path: q}}"
	)
	for _, c := range []struct {
		why, before, after string
		refused            bool
	}{
		{"the use goes", held + using, held + alone, true},
		{"the step that it used goes", held + using, signoff + alone, true},
		{"it names the approval instead", held + using, held + named, false},
		{"it no longer names the approval", held + named, held + alone, false},
		{"the step that it uses is freed", held + using, free + using, false},
		{"the approval goes", held + using, alone, false},
		{"the step goes", held + using, held, false},
	} {
		before, err := compile(t, c.before)
		require.NoError(t, err)
		after, err := compile(t, c.after)
		require.NoError(t, err)
		assert.Equal(t, c.refused, after.CheckEditOf(before) != nil, c.why)
	}
}
