package onboarding

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/seeded"
)

func decoded[T any](t require.TestingT, name, spec string) *T {
	obj := new(T)
	require.NoError(t,
		yaml.UnmarshalStrict([]byte("{metadata: {name: "+name+", labels: {env: prod}}, spec: "+spec+"}"), obj))
	return obj
}

func clusterOf(t require.TestingT, spec string) *v1alpha1.Cluster {
	c := decoded[v1alpha1.Cluster](t, "c", spec)
	c.Spec.TenantRef.Name = "t"
	return c
}

func tenantWith(t require.TestingT, clusterTemplate string) *v1alpha1.Tenant {
	return decoded[v1alpha1.Tenant](t, "t", "{displayName: Acme, clusterTemplate: "+clusterTemplate+"}")
}

func TestClusterTemplateFillsOnlyWhatIsEmpty(t *testing.T) {
	tenant := tenantWith(t, `{
  displayName: '{{ .Name }} of {{ .Tenant.Spec.DisplayName }} in {{ .Labels.env }}{{ .Annotations.absent }}', enableCompilePipeline: true,
  facts: {cloud: '{{ .Broken }}', owner: '{{ .Spec.TenantRef.Name }}'},
  gitRepoTemplate: {path: 'catalogs/{{ index .Spec.Facts "cloud" }}', repoName: '{{ .Name }}', apiSecretRef: {name: git},
    deployKeys: {ci: {key: theirs, writeAccess: true}, backup: {key: b}}, ciVariables: [{name: A}, {name: B}]}}`)
	c := clusterOf(
		t,
		`{enableCompilePipeline: false, facts: {cloud: aws, note: '{{ .Name }}'}, gitRepoTemplate: {deployKeys: {ci: {key: own}}, ciVariables: [{name: C}]}}`,
	)
	writtenCluster, writtenTenant := c.DeepCopy(), tenant.DeepCopy()
	filled, err := WithClusterTemplate(c, tenant)
	require.NoError(t, err)
	assert.Equal(t, clusterOf(t, `{
  displayName: c of Acme in prod, enableCompilePipeline: false, facts: {cloud: aws, note: '{{ .Name }}', owner: t},
  gitRepoTemplate: {path: catalogs/aws, repoName: c, apiSecretRef: {name: git}, deployKeys: {ci: {key: own}, backup: {key: b}}, ciVariables: [{name: C}]}}`), filled)
	assert.Equal(t, writtenCluster, c)
	assert.Equal(t, writtenTenant, tenant)
}

func TestTemplateThatFailsNamesItsField(t *testing.T) {
	for template, want := range map[string]string{
		`{gitRepoTemplate: {repoName: "{{ .Absent }}"}}`:                         "gitRepoTemplate.repoName:1:3: executing",
		`{facts: {a: "{{ .Name"}}`:                                               "facts.a:1: unclosed action",
		`{facts: {a: "{{ env \"HOME\" }}"}}`:                                     `function "env" not defined`,
		`{facts: {a: "{{ range 2 }}{{ printf \"%999999s\" $.Name }}{{ end }}"}}`: "facts.a: it gives more than the limit",
	} {
		c := clusterOf(t, `{}`)
		filled, err := WithClusterTemplate(c, tenantWith(t, template))
		assert.ErrorContains(t, err, want)
		assert.Same(t, c, filled)
	}
}

func TestTenantTemplateIsMergedAndNotRendered(t *testing.T) {
	tenant := decoded[v1alpha1.Tenant](t, "t",
		`{additionalResources: {namespaceSelector: {matchLabels: {a: b}}}, clusterTemplate: {facts: {own: "1"}}}`)
	defaults := decoded[v1alpha1.TenantTemplate](t, "default",
		`{displayName: "{{ .Name }}", clusterTemplate: {facts: {all: "2"}},
  additionalResources: {namespaceSelector: {matchLabels: {c: d}}, items: [{kind: ConfigMap}]}}`)
	assert.Equal(t,
		decoded[v1alpha1.Tenant](t, "t", `{displayName: "{{ .Name }}", clusterTemplate: {facts: {own: "1", all: "2"}},
  additionalResources: {namespaceSelector: {matchLabels: {a: b}}, items: [{kind: ConfigMap}]}}`),
		WithTenantTemplate(tenant, defaults))
}

func TestFactStaysTextInEveryFileAndPath(t *testing.T) {
	tenant := tenantWith(
		t,
		`{gitRepoTemplate: {apiSecretRef: {name: git}, path: 'a/{{ .Spec.Facts.x }}', repoName: '{{ .Spec.Facts.x }}', templateFiles: {
  plain.txt: '{{ .Spec.Facts.x }}',
  a.yml: "# {{ .Spec.Facts.x }}\nbare: {{ .Spec.Facts.x }}!\nquoted: \"{{ .Spec.Facts.x }}!\"\n{{ with .Spec.Facts }}flow: [x{{ .x }}!]{{ end }}\n",
  a.json: '{"a": "{{ .Spec.Facts.x }}"}'}}}`,
	)
	seeded.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{
			"a",
			" ",
			`"`,
			"'",
			"\n",
			"../",
			"..",
			"/",
			": ",
			" #",
			"{{ .Name }}",
			"]",
			"\\",
			"- ",
			"é",
			"%2e",
			"?",
			v1alpha1.DeleteFile,
		})
		fact := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "fact"), "")
		c := clusterOf(t, `{}`)
		c.Spec.Facts = map[string]string{"x": fact}
		filled, err := WithClusterTemplate(c, tenant)
		require.NoError(t, err)
		files := filled.Spec.GitRepoTemplate.TemplateFiles
		require.NotEqual(t, v1alpha1.DeleteFile, files["plain.txt"])
		require.Equal(t, strings.TrimSuffix(fact, "\n"), strings.TrimSuffix(files["plain.txt"], "\n"))
		var fromYAML, fromJSON any
		require.NoError(t, yaml.Unmarshal([]byte(files["a.yml"]), &fromYAML))
		require.Equal(t, map[string]any{"bare": fact + "!", "quoted": fact + "!", "flow": []any{"x" + fact + "!"}},
			fromYAML)
		require.NoError(t, json.Unmarshal([]byte(files["a.json"]), &fromJSON))
		require.Equal(t, map[string]any{"a": fact}, fromJSON)
		require.Equal(t, strings.Trim(fact, "a") == "", SubjectOf(filled, settings.Default()).CheckRepo() == nil)
	})
}

func TestTemplateMayFormatAValueOrAskForADeletionItself(t *testing.T) {
	filled, err := WithClusterTemplate(clusterOf(t, `{facts: {list: "[a, b]"}}`),
		tenantWith(t, `{gitRepoTemplate: {templateFiles: {
  a.yml: "list:   {{ printf \"%s\" .Spec.Facts.list }}\nname:   {{ .Name }}", old: '{{ if .Name }}{delete}{{ end }}'}}}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a.yml": "list:   [a, b]\nname:   c", "old": v1alpha1.DeleteFile},
		filled.Spec.GitRepoTemplate.TemplateFiles)
}
