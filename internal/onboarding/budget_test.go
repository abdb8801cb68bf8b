package onboarding

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

func renderedFile(t *testing.T, source string, facts map[string]string) (string, error) {
	c, tenant := clusterOf(t, `{}`), tenantWith(t, `{gitRepoTemplate: {templateFiles: {a.yaml: ""}}}`)
	c.Spec.Facts, tenant.Spec.ClusterTemplate.GitRepoTemplate.TemplateFiles["a.yaml"] = facts, source
	filled, err := WithClusterTemplate(c, tenant)
	if err != nil {
		return "", err
	}
	return filled.Spec.GitRepoTemplate.TemplateFiles["a.yaml"], nil
}

// Without a bound, each of these takes hours, or all the memory there is.
func TestNoTemplateOutgrowsItsLimits(t *testing.T) {
	facts := map[string]string{"big": strings.Repeat("#", 200_000)}
	for i := range 4000 {
		facts[fmt.Sprint(i)] = ""
	}
	const steps, handled, given = "100000 steps", "16 MiB", "1 MiB"
	for source, limit := range map[string]string{
		`{{range 9000000000000}}{{end}}`:                                               steps,
		`{{range 900}}{{range 900}}{{range 900}}{{end}}{{end}}{{end}}`:                 steps,
		`{{range 900}}{{range $.Spec.Facts}}{{break}}{{end}}{{end}}`:                   steps,
		`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`:        steps,
		`{{define "a"}}{{range 1}}{{template "a" 1}}{{end}}{{end}}{{template "a"}}`:    steps,
		`{{range 900}}{{$c := $.DeepCopy}}{{end}}`:                                     steps,
		`{{$a := "a"}}{{range 99}}{{$a = print $a $a}}{{end}}`:                         handled,
		`{{$a := "\\"}}{{range 99}}{{$a = js $a}}{{end}}`:                              handled,
		`{{len (printf "%999999v" .Spec.Facts)}}`:                                      handled,
		`{{len (printf "%*v" 999999 .Spec.Facts)}}`:                                    handled,
		`{{len (printf "` + strings.Repeat("%[1]s", 99_999) + `" .Spec.Facts.big)}}`:   handled,
		`{{len (print` + strings.Repeat(" .Spec", 99_999) + `)}}`:                      handled,
		`{{range 9000}}{{$.Spec.Facts}}{{end}}`:                                        handled,
		`{{.Spec.Facts.big}}` + strings.Repeat("held"+text.Hash(facts["big"]), 50_000): given,
		strings.Repeat("{{$a := 1}}", 90_000):                                          "10000 actions and variables",
	} {
		_, err := renderedFile(t, source, facts)
		assert.Regexp(t, `templateFiles\.a\.yaml: .* more than the limit of `+limit+`$`, fmt.Sprint(err),
			text.Line(source, 80))
	}
}

func TestLimitsChangeNoResult(t *testing.T) {
	for source, want := range map[string]string{
		`{{range $k, $v := .Spec.Facts}}{{$k}}{{$v}}{{else}}none{{end}}`:                       "a1b2",
		`{{range .Spec.Secrets}}{{else}}none{{end}}{{range 2}}{{.}}{{end}}`:                    "none01",
		`{{define "a"}}{{if .}}{{.}}{{else}}-{{end}}{{end}}{{template "a"}}{{template "a" 1}}`: "-1",
		`{{printf "%03d %-3s|%q" 7 .Name .Labels.env | html}}`:                                 "007 c  |&#34;prod&#34;",
		`{{with .Spec.GitRepoTemplate}}x{{else}}{{or .Spec.Facts.c "y"}}{{end}}`:               "y",
		`{{and .Spec.GitRepoTemplate .Spec.GitRepoTemplate.Path | not}}`:                       "true",
		`{{(index .Spec.Facts "a") | eq "1"}} {{slice .Labels.env 1 | len}}`:                   "true 3",
	} {
		got, err := renderedFile(t, source, map[string]string{"b": "2", "a": "1"})
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestFactsAreLimitedWhereverTheyComeFrom(t *testing.T) {
	c := clusterOf(t, `{}`)
	_, err := WithClusterTemplate(c, tenantWith(t, `{facts: {a: '{{printf "%300000s" .Name}}'}}`))
	assert.ErrorContains(t, err, "spec.facts, with those of the Tenant's clusterTemplate, has 292 KiB")
	c.Spec.Facts = map[string]string{"a": strings.Repeat("x", 880_000)}
	_, err = WithClusterTemplate(c, &v1alpha1.Tenant{})
	assert.EqualError(t, err, "spec.facts has 859 KiB as JSON, and the limit is 256 KiB: remove or shorten some")
	assert.True(t, step.IsPermanent(err))
	c.Spec.Facts = map[string]string{"a": strings.Repeat("<", 140_000)}
	_, err = WithClusterTemplate(c, nil)
	assert.ErrorContains(t, err, "has 820 KiB as JSON", "the CRD can count only characters")
}
