package olm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/operators/olm"
)

// risks takes the spec and status of two CRDs.
func risks(t *testing.T, before, after string) []olm.Risk {
	crd := func(rest string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t,
			yaml.Unmarshal([]byte("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"+rest), obj))
		return obj
	}
	found, err := olm.CRDRisks(crd(before), crd(after))
	require.NoError(t, err)
	return found
}

// upgrade joins the changes that are a risk.
func upgrade(t *testing.T, before, after string) string {
	var changes []string
	for _, risk := range risks(t, before, after) {
		changes = append(changes, risk.Change)
	}
	return strings.Join(changes, " ")
}

func version(name string, storage bool, spec string) string {
	return fmt.Sprintf(
		"{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {%s}}}}}",
		name, storage, spec)
}

func TestSchemaChanges(t *testing.T) {
	const (
		a        = "type: object, properties: {a: {type: string}}"
		preserve = "x-kubernetes-preserve-unknown-fields: true"
		keyed    = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: "
	)
	check := func(before, after string) string {
		return upgrade(t, "spec: {versions: ["+version("v1", true, before)+"]}",
			"spec: {versions: ["+version("v1", true, after)+"]}")
	}
	// Each is a risk, and is harmless the other way round.
	for _, c := range [][3]string{
		{a, "type: object", "In v1, spec.a is removed, so its stored values would be dropped."},
		{"items: {" + a + "}", "items: {type: object}", "spec[*].a is removed"},
		{"additionalProperties: {" + a + "}", "additionalProperties: {type: object}", "spec.*.a is removed"},
		{a, a + ", required: [a]", "spec.a becomes required"},
		{"type: number", "type: integer", "from number to integer"},
		{"x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]", "type: string", "from integer or string to string"},
		{"type: object, " + preserve, "type: object", "no longer keeps fields"},
		{"type: object, " + preserve, a + ", " + preserve, "spec.a changes its type from any to string"},
		{"type: object, additionalProperties: {type: string}", a, "no longer keeps fields"},
		{"type: string, nullable: true", "type: string", "no longer be null"},
		{"", "enum: [a]", "limited to a list"},
		{"enum: [a, b, 1]", "enum: [a]", `no longer allows "b", 1`},
		{"", "pattern: ^a", "new pattern"},
		{"", "format: date", "format date"},
		{"format: int64", "format: int32", "format int32"},
		{"", "multipleOf: 2", "multiple of 2"},
		{"", "maxLength: 5", "gets a maxLength of 5"},
		{"maxItems: 5", "maxItems: 4", "maxItems tightened from 5 to 4"},
		{"", "minProperties: 1", "minProperties tightened from 0 to 1"},
		{"minimum: -1", "minimum: 0.5", "minimum tightened from -1 to 0.5"},
		{"maximum: 1", "maximum: 1, exclusiveMaximum: true", "no longer equal"},
		{"", "x-kubernetes-validations: [{rule: self > 1}]", "self > 1"},
		{"", "x-kubernetes-list-type: set", "unique"},
		{keyed + "[a, b]", keyed + "[a]", "unique"},
		{"", "oneOf: [{required: [a]}]", "new oneOf"},
	} {
		assert.Contains(t, check(c[0], c[1]), c[2])
		assert.Empty(t, check(c[1], c[0]), c[2])
	}
	for _, c := range [][2]string{
		{"description: old", "description: new, title: new, example: 1"},
		{"default: 1", "default: 2"},
		{"", "minLength: 0, x-kubernetes-list-type: atomic, x-kubernetes-map-type: atomic"},
		{"", "x-kubernetes-validations: [{rule: self == oldSelf}]"},
		{"x-kubernetes-validations: [{rule: self > 1}]", "x-kubernetes-validations: [{rule: self  > 1, message: too small}]"},
		{"", "required: [a], properties: {a: {type: string, default: x}}"},
		{"", "properties: {new: {" + a + ", required: [a]}}"},
	} {
		assert.Empty(t, check(c[0], c[1]))
	}
	var fields []string
	for i := range 14 {
		fields = append(fields, fmt.Sprintf("f%d: {}", i))
	}
	assert.Regexp(t, `^(In v1, [^,]+, [^.]+\. ){5}And 9 more\.$`,
		check("properties: {"+strings.Join(fields, ", ")+"}", ""))
}

func TestVersionChanges(t *testing.T) {
	const a, b = "properties: {a: {}}", "properties: {b: {}}"
	crd := func(more string, versions ...string) string {
		return "spec: {versions: [" + strings.Join(versions, ", ") + "], " + more + "}\n"
	}
	v1, both := crd("", version("v1", true, a)), crd("", version("v1", false, a), version("v2", true, a))
	for _, c := range [][3]string{
		{v1, both, ""},
		{v1, crd("", version("v1", true, a), version("v2", false, b)), ""},
		{both + "status: {storedVersions: [v2]}", crd("", version("v2", true, a)), ""},
		{both + "status: {storedVersions: [v1, v2]}", crd("", version("v2", true, a)), "The version v1 is removed"},
		{v1, crd("conversion: {strategy: Webhook}", version("v1", false, a), version("v2", true, b)), ""},
		{v1, crd("", version("v1", false, a), version("v2", true, b)), "From v1 to the storage version v2, with no conversion webhook, spec.a is removed"},
		{crd("scope: Cluster"), crd("scope: Namespaced"), "from Cluster to Namespaced"},
		{crd("names: {kind: A}"), crd("names: {kind: B}"), "from A to B"},
		{crd("preserveUnknownFields: true", version("v1", true, a)), v1, "is turned off"},
	} {
		got := upgrade(t, c[0], c[1])
		assert.Contains(t, got, c[2])
		assert.Equal(t, c[2] == "", got == "", got)
	}
}

// harm says what the upgrade of a CRD would do to an object with that spec.
func harm(t *testing.T, before, after, spec string) (said string) {
	stored := &unstructured.Unstructured{}
	require.NoError(
		t,
		yaml.Unmarshal([]byte("{apiVersion: a.b/v1, kind: A, metadata: {name: a}, spec: "+spec+"}"), stored),
	)
	found := risks(t, before, after)
	require.NotEmpty(t, found, after)
	for _, risk := range found {
		said += risk.Harm(t.Context(), stored)
	}
	return said
}

func TestRiskIsJudgedByTheStoredObject(t *testing.T) {
	const (
		a, b, number = "a: {type: string}", "b: {type: string}", "a: {type: integer}"
		list         = "l: {type: array, items: {type: object, properties: {%s}}}"
		nested       = "o: {type: object, default: {}, properties: {count: {type: integer, default: 1}}}"
	)
	with := func(fields string, more ...string) string {
		return strings.Join(append([]string{"type: object, properties: {" + fields + "}"}, more...), ", ")
	}
	rule := func(rule string) string {
		return `x-kubernetes-validations: [{rule: "` + rule + `", message: no good}]`
	}
	for name, c := range map[string]struct{ before, after, spared, affected, harm string }{
		"dropped field":  {with(a + ", " + b), with(b), "{b: hush}", "{a: hush}", "spec.a: would be dropped."},
		"in a list":      {with(fmt.Sprintf(list, a)), with(fmt.Sprintf(list, b)), "{l: [{}]}", "{l: [{}, {a: hush}]}", "spec.l[1].a: would be dropped."},
		"default":        {with(nested), with(b), "{o: {count: 1}}", "{o: {count: 2}}", "spec.o: would be dropped."},
		"null":           {with("a: {type: string, nullable: true}"), with(b), "{a: null}", "{a: ''}", "spec.a: would be dropped."},
		"unknown fields": {with(a, "x-kubernetes-preserve-unknown-fields: true"), with(a), "{a: hush}", "{c: {}}", "spec.c: would be dropped."},
		"type":           {with("a: {x-kubernetes-int-or-string: true}"), with(number), "{a: 1}", "{a: hush}", "spec.a: must be of type integer."},
		"required":       {with(a), with(a, "required: [a]"), "{a: hush}", "{}", "spec.a: is required."},
		"enum":           {with(a), with("a: {type: string, enum: [one]}"), "{a: one}", "{a: hush}", "spec.a: should be one of [one]."},
		"format":         {with(a), with("a: {type: string, format: date}"), "{a: '2020-01-01'}", "{a: hush}", "spec.a: must be of type date."},
		"unique": {
			with("l: {type: array, items: {type: string}}"), with("l: {type: array, items: {type: string}, x-kubernetes-list-type: set}"),
			"{l: [a, b]}", "{l: [hush, hush]}", "spec.l[1]: repeats an earlier entry.",
		},
		"rule": {with(a), with(a, rule("self.a != 'hush'")), "{a: b}", "{a: hush}", "spec: no good."},
		"rule on a new default": {
			with(a), with(a+", b: {type: string, default: one}", rule("self.a == self.b")), "{a: one}", "{a: hush}", "spec: no good.",
		},
		"invalid already": {
			with(a+", "+b, "required: [a]"), with(a+", "+b, "required: [a, b]"), "{b: hush}", "{}", "spec.b: is required.",
		},
	} {
		crd := func(spec string) string { return "spec: {versions: [" + version("v1", true, spec) + "]}" }
		assert.Empty(t, harm(t, crd(c.before), crd(c.after), c.spared), name)
		assert.Equal(t, c.harm, harm(t, crd(c.before), crd(c.after), c.affected), name)
	}
}

func TestRiskAcrossVersions(t *testing.T) {
	const a, b = "type: object, properties: {a: {type: string}}", "type: object, properties: {b: {type: string}}"
	crd := func(versions ...string) string {
		return "spec: {versions: [" + strings.Join(versions, ", ") + "]}\nstatus: {storedVersions: [v1]}"
	}
	v1, moved := crd(version("v1", true, a)), crd(version("v1", false, a), version("v2", true, b))
	assert.Empty(t, harm(t, v1, moved, "{}"))
	assert.Equal(t, "spec.a: would be dropped.", harm(t, v1, moved, "{a: hush}"))
	assert.Contains(t, harm(t, v1, crd(version("v2", true, a)), "{}"), "The version v1 is removed")

	// What an object holds in a version that is not served cannot be seen, so any object counts.
	unserved := strings.Replace(moved, "served: true", "served: false", 1)
	narrowed := crd(version("v1", false, b), version("v2", true, b))
	assert.Equal(t, "v2", risks(t, unserved, narrowed)[0].Kind.Version)
	assert.Contains(t, harm(t, unserved, narrowed, "{}"), "In v1, spec.a is removed")
	assert.True(t, risks(t, strings.ReplaceAll(moved, "served: true", "served: false"), narrowed)[0].Kind.Empty())
}
