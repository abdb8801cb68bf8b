package e2e

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type props = apiextensionsv1.JSONSchemaProps

// extremes puts extreme values into a spec, wherever its schema has a field.
type extremes struct {
	*rand.Rand
	// pinned has the only value of the fields with some names, such as those that name a host. Nil leaves a field out.
	pinned map[string]any
	// namespace and name are for the manifests that a spec holds.
	namespace, name string
}

var (
	extremeQuantities = []any{
		"1e-999999999",
		"1e1.5",
		"9e99",
		"1e-99",
		"-1",
		"0",
		"8Ei",
		strings.Repeat("9", 30) + "Ei",
		int64(math.MaxInt64),
	}
	extremeDurations = []string{"999999h", "1ms", "1s", "0", "99999h99999h99999h", "999999999999m", "0.0000000001s"}
	extremeTexts     = []string{
		"",
		" ",
		"a",
		"0",
		"-",
		".",
		"..",
		"a/../..",
		"%s%n",
		"\x00",
		"\n",
		"\u2028\ufeff💥",
		`"'\`,
		"{delete}",
		"*a",
		"a: &a [*a]",
		"{{",
		"{{range 9000000000000}}{{end}}",
		`{{printf "%999999s" .Name}}`,
		"{{.Spec.GitRepoTemplate.AccessToken.SecretRef}}",
		`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`,
		"${",
		"${1/0}",
		"${null}",
		"${[dyn('ab')]" + strings.Repeat(".map(a, a+a+a+a+a+a+a+a)", 14) + "[0]}",
		"${[0]" + strings.Repeat(
			".map(a, {a: a})",
			60,
		) + "}",
		strings.Repeat("(", 200),
		strings.Repeat("[a-z]{1000}", 23),
		">=99999999999999999999.0.0",
		"1.x || || x",
		"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
	}
)

// references are seldom changed, because one that leads nowhere keeps the rest of the spec from being read.
var references = []string{"tenantRef", "synapse", "apiSecretRef", "serviceAccountName", "for", "path", "repoName"}

func oneOf[T any](e extremes, values ...T) T { return values[e.IntN(len(values))] }

// change returns a value that differs from the old one in one place. It may modify the old one.
func (e extremes) change(name string, schema *props, old any) any {
	if value, isPinned := e.pinned[name]; isPinned {
		return value
	}
	switch {
	case old != nil && slices.Contains(references, name) && e.IntN(10) > 0:
		return old
	case len(schema.Enum) > 0:
		value, _ := strconv.Unquote(string(oneOf(e, schema.Enum...).Raw))
		return value
	case schema.XIntOrString:
		return oneOf(e, extremeQuantities...)
	case schema.Type == "boolean":
		return e.IntN(2) == 0
	case schema.Type == "integer":
		return oneOf(e, 0, 1, -1, math.MaxInt32, math.MaxInt64, limitOf(schema.Maximum, 2))
	case schema.Type == "string":
		return e.text(schema)
	case schema.Type == "array":
		return e.list(name, schema, old)
	case len(schema.Properties) > 0:
		return e.object(schema, old)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		entries := map[string]any{}
		value := e.change("", schema.AdditionalProperties.Schema, nil)
		for i := range e.count(limitOf(schema.MaxProperties, 3000), value) {
			entries["k"+strconv.Itoa(i)] = value
		}
		entries[oneOf(e, "cpu", "a.yaml", e.text(&props{MaxLength: new(int64(300))}))] = value
		return entries
	}
	return e.manifest()
}

func limitOf[N int64 | float64](limit *N, otherwise int64) int64 {
	if limit == nil {
		return otherwise
	}
	return int64(*limit)
}

// count returns how often to repeat a value: once, or as often as a list or map allows.
func (e extremes) count(most int64, value any) int {
	if text, _ := value.(string); len(text) > 1000 {
		return 1
	}
	return oneOf(e, 1, 1, max(int(most)-1, 1))
}

func (e extremes) text(schema *props) string {
	switch {
	case len(schema.XValidations) > 0 && strings.Contains(schema.XValidations[0].Rule, "duration("):
		return oneOf(e, extremeDurations...)
	case e.IntN(3) == 0:
		return strings.Repeat(oneOf(e, "a", "a", "<"), int(limitOf(schema.MaxLength, oneOf[int64](e, 70_000, 900_000))))
	}
	return oneOf(e, extremeTexts...)
}

func (e extremes) list(name string, schema *props, old any) []any {
	items, _ := old.([]any)
	if len(items) > 0 && e.IntN(4) > 0 {
		i := e.IntN(len(items))
		items[i] = e.change(name, schema.Items.Schema, items[i])
		return items
	}
	item := e.change(name, schema.Items.Schema, nil)
	return slices.Repeat([]any{item}, e.count(limitOf(schema.MaxItems, 3000), item))
}

func (e extremes) object(schema *props, old any) map[string]any {
	fields, _ := old.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	names := []string{oneOf(e, slices.Sorted(maps.Keys(schema.Properties))...)}
	if len(fields) > 0 && e.IntN(2) == 0 {
		names[0] = oneOf(e, slices.Sorted(maps.Keys(fields))...) // What is there already leads further in.
	}
	for _, name := range schema.Required {
		if fields[name] == nil {
			names = append(names, name)
		}
	}
	for _, name := range names {
		fields[name] = e.change(name, new(schema.Properties[name]), fields[name])
	}
	return fields
}

// manifest returns a value for a field that takes anything.
func (e extremes) manifest() any {
	of := func(kind, field string, content any) any {
		metadata := map[string]any{"name": e.name, "namespace": e.namespace}
		return map[string]any{"apiVersion": "v1", "kind": kind, "metadata": metadata, field: content}
	}
	var nested any = "a"
	for range 500 {
		nested = []any{nested}
	}
	return oneOf(
		e,
		of(
			"ResourceQuota",
			"spec",
			map[string]any{"hard": map[string]any{"requests.example.com/a": oneOf(e, extremeQuantities...)}},
		),
		of("ConfigMap", "data", map[string]any{"a": e.text(&props{})}),
		of("ConfigMap", "data", nested),
		any(e.text(&props{})),
	)
}
