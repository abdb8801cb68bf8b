package validate

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func read(t require.TestingT, content string) Files {
	files, err := Read(strings.NewReader(content), "-")
	require.NoError(t, err)
	return files
}

func check(t *testing.T, content string) (lines []string) {
	files := read(t, content)
	checker, err := NewChecker(files.Documents...)
	require.NoError(t, err)
	for _, problem := range checker.CheckAll(files).Problems {
		lines = append(lines, strings.TrimPrefix(problem.String(), "standard input:"))
	}
	return lines
}

func TestLocateFindsAnyFieldOfAnyDocument(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		before := strings.Repeat("# nothing\n---\n", rapid.IntRange(0, 3).Draw(t, "empty documents"))
		keys := rapid.SliceOfNDistinct(rapid.StringMatching(`[ab][ab./-]{0,4}`), 1, 6, rapid.ID).Draw(t, "keys")
		content := before + "apiVersion: v1\nkind: A\nspec:\n  steps:\n  - name: first\n  - name: second\n    data:\n"
		first := strings.Count(content, "\n") + 1
		for _, key := range keys {
			content += "      " + strconv.Quote(key) + ": x\n"
		}
		d := read(t, content).Documents[0]
		for i, key := range keys {
			for _, form := range []string{"spec.steps[second].data.%s: why", "spec.steps[1].data[%s]", "spec.steps[1].data[%q] is"} {
				_, line := d.Locate(fmt.Sprintf(form, key))
				assert.Equal(t, first+i, line, form)
			}
		}
		_, line := d.Locate("spec.steps[second].data.missing")
		assert.Equal(t, first-1, line)
	})
}

func TestLocateFollowsAnchors(t *testing.T) {
	d := read(t, "apiVersion: v1\nkind: A\none: &shared\n  a: 1\n  b: 2\ntwo:\n  <<: *shared\n  b: 3\nthree: *shared\n").Documents[0]
	for field, want := range map[string]int{"two.a": 4, "two.b": 8, "three.b": 5, "three": 9} {
		_, line := d.Locate(field)
		assert.Equal(t, want, line, field)
	}
}

func TestDamagedManifestsGiveProblemsWithinTheFile(t *testing.T) {
	checker, err := NewChecker()
	require.NoError(t, err)
	var lines []string
	for _, name := range []string{"automation", "kinds", "matrix"} {
		content, err := os.ReadFile("../../testdata/validate/faults/" + name + ".yaml")
		require.NoError(t, err)
		lines = append(append(lines, strings.Split(string(content), "\n")...), "---")
	}
	values := []string{
		"",
		" null",
		" []",
		" {}",
		" 1",
		" [null]",
		" *a",
		" &a [*a]",
		" .inf",
		" '${'",
		" {{ a }}",
		" 1e999999",
	}
	seeded.Check(t, func(t *rapid.T) {
		damaged := append([]string{}, lines...)
		for range 8 {
			at := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			key, _, _ := strings.Cut(lines[at], ":")
			damaged[at] = key + ":" + rapid.SampledFrom(values).Draw(t, "value")
		}
		problems := checker.CheckAll(read(t, strings.Join(damaged, "\n"))).Problems
		require.NotEmpty(t, problems)
		for _, problem := range problems {
			assert.True(t, problem.Line >= 1 && problem.Line <= len(lines), problem)
		}
	})
}

func TestAnchorsCannotFillTheMemory(t *testing.T) {
	bomb := "apiVersion: v1\nkind: ConfigMap\na0: &a0 " + strings.Repeat("x", 1000) + "\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	assert.Contains(t, fmt.Sprint(check(t, bomb)), "with its anchors expanded")
}

func TestCheckReturnsTheObjectWithItsDefaults(t *testing.T) {
	files := read(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cups.example.com}
spec:
  group: example.com
  names: {kind: Cup, plural: cups}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {size: {type: string, default: small}}}}
---
{apiVersion: example.com/v1, kind: Cup, metadata: {name: tea}}`)
	checker, err := NewChecker(files.Documents...)
	require.NoError(t, err)
	admitted, problems := checker.Check(files.Documents[1])
	assert.Empty(t, problems)
	size, _, _ := unstructured.NestedString(admitted.Object, "size")
	assert.Equal(t, []string{"small", "default"}, []string{size, admitted.GetNamespace()})
	assert.NotContains(t, files.Documents[1].Object.Object, "size")
}

func TestClusterIsCheckedWithTheTemplatesInTheFiles(t *testing.T) {
	const head = "---\napiVersion: pawl.dev/v1alpha1\n"
	const cluster = head + "kind: Cluster\nmetadata: {name: c}\nspec:\n  tenantRef: {name: t}\n  gitRepoTemplate: {path: a}\n"
	tenant := func(repo string) string {
		return head + "kind: Tenant\nmetadata: {name: t}\nspec: {clusterTemplate: {gitRepoTemplate: {" + repo + "}}}\n"
	}
	const defaults = head + "kind: TenantTemplate\nmetadata: {name: default}\n"
	assert.Empty(t, check(t, cluster), "a template in the cluster may add the rest")
	assert.Empty(t, check(t, cluster+tenant(`apiSecretRef: {name: git}, repoName: "{{ .Name }}"`)))
	assert.Regexp(t, `^\[7: spec.gitRepoTemplate.repoName is "c c"`,
		fmt.Sprint(check(t, cluster+tenant(`apiSecretRef: {name: git}, repoName: "{{ .Name }} {{ .Name }}"`))))
	assert.Regexp(
		t,
		`^\[7: spec.gitRepoTemplate: a managed repo needs`,
		fmt.Sprint(check(t, cluster+tenant("")+defaults)),
	)
}

func TestStepThatComesTwiceIsNamed(t *testing.T) {
	assert.Equal(
		t,
		[]string{`9: spec.steps[2]: an earlier entry has the name "pause" too`},
		check(t, `apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: a}
spec:
  for: {apiVersion: v1, kind: Pod}
  steps:
  - {name: pause, wait: {duration: 1s}}
  - {name: other, wait: {duration: 1s}}
  - {name: pause, wait: {duration: 2s}}`),
	)
}
