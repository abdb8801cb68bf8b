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

// upgrade takes the spec and status of two CRDs, and joins the reasons.
func upgrade(t *testing.T, before, after string) string {
	crd := func(rest string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t,
			yaml.Unmarshal([]byte("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"+rest), obj))
		return obj
	}
	reasons, err := olm.CheckCRDUpgrade(crd(before), crd(after))
	require.NoError(t, err)
	return strings.Join(reasons, " ")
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
	// Each is refused, and is harmless the other way round.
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
	assert.Regexp(t, `^(In v1, [^,]+, [^.]+\. ){10}And 4 more\.$`,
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
		{crd("preserveUnknownFields: true"), crd(""), "is turned off"},
	} {
		got := upgrade(t, c[0], c[1])
		assert.Contains(t, got, c[2])
		assert.Equal(t, c[2] == "", got == "", got)
	}
}
