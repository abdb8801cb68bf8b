package crd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/crd"
)

// The functions quantity and url are Kubernetes' own, and plain CEL lacks them.
const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.example.com}
spec:
  names: {kind: Disk}
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - {rule: "self.metadata.name != 'root'", message: the name is taken}
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: "quantity(self.size).isLessThan(quantity(self.limit))", message: size must be below limit}
                - {rule: "self.size == oldSelf.size", message: size cannot change}
              properties:
                size: {type: string, default: 1Gi}
                limit: {type: string, default: 10Gi}
                count: {type: integer}
                zones: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                source:
                  type: string
                  x-kubernetes-validations:
                    - {rule: "url(self).getScheme() == 'https'", message: must be an https URL}
`

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), obj))
	return obj
}

func TestCheckFindsWhatTheAPIServerRefusesAndRepeatsNoValue(t *testing.T) {
	schemas, err := crd.Load([]*unstructured.Unstructured{parse(t, definition)})
	require.NoError(t, err)
	disk := func(name, spec string) *unstructured.Unstructured {
		return parse(t, "{apiVersion: example.com/v1, kind: Disk, metadata: {name: "+name+"}, spec: "+spec+"}")
	}
	for spec, want := range map[string][]crd.Fault{
		"{}": nil,
		"{size: 900Mi, source: 'https://example.com'}": nil,
		"{size: 11Gi}":                   {{Field: "spec", Cause: "size must be below limit"}},
		"{source: 'http://example.com'}": {{Field: "spec.source", Cause: "must be an https URL"}},
		"{source: hunter2}":              {{Field: "spec.source", Cause: "must be an https URL"}},
		"{zones: [hunter2, b, hunter2]}": {{Field: "spec.zones[2]", Cause: "repeats an earlier entry"}},
		"{count: hunter2, size: 11Gi}":   {{Field: "spec.count", Cause: "must be of type integer"}},
	} {
		obj := disk("a", spec)
		assert.Equal(t, want, schemas.Check(obj), spec)
		assert.Equal(t, disk("a", spec), obj, "the defaults go into a copy")
	}
	assert.Equal(t, []crd.Fault{{Cause: "the name is taken"}}, schemas.Check(disk("root", "{}")))
}
