// Package crd checks an object against its CRD with no API server.
// It does not use the API server's own packages for rules and defaults, which would link a second copy of cel-go.
package crd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// Schemas holds the schemas of some kinds. It is not for concurrent use.
type Schemas struct {
	byKind map[string]*spec.Schema
	env    *cel.Env
	rules  map[string]cel.Program
}

// Load takes the CRDs among some manifests, each with one version.
func Load(manifests []*unstructured.Unstructured) (*Schemas, error) {
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), ext.Strings())
	if err != nil {
		return nil, err
	}
	s := &Schemas{byKind: map[string]*spec.Schema{}, env: env, rules: map[string]cel.Program{}}
	for _, manifest := range manifests {
		if manifest.GetKind() != "CustomResourceDefinition" {
			continue
		}
		var definition struct {
			Names    struct{ Kind string }
			Versions []struct {
				Schema struct{ OpenAPIV3Schema *spec.Schema }
			}
		}
		encoded, err := json.Marshal(manifest.Object["spec"])
		if err == nil {
			err = json.Unmarshal(encoded, &definition)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.GetName(), err)
		}
		s.byKind[definition.Names.Kind] = definition.Versions[0].Schema.OpenAPIV3Schema
	}
	return s, nil
}

// At returns the schema of a kind's field. Where the path meets a list, it continues in the list's items.
func (s *Schemas) At(kind string, path ...string) *spec.Schema {
	schema := s.byKind[kind]
	for _, name := range path {
		if schema.Items != nil {
			schema = schema.Items.Schema
		}
		schema = new(schema.Properties[name])
	}
	return schema
}

// Fault is why the API server would refuse an object. It repeats no value.
type Fault struct{ Field, Cause string }

// Check returns what stands in the way of creating obj, which has no unknown field.
func (s *Schemas) Check(obj *unstructured.Unstructured) (faults []Fault) {
	namespaced, path := obj.GetNamespace() != "", field.NewPath("metadata")
	for _, err := range validation.ValidateObjectMetaAccessor(obj, namespaced, validation.NameIsDNSSubdomain, path) {
		faults = append(faults, Fault{err.Field, err.Detail})
	}
	schema := s.byKind[obj.GetKind()]
	for _, err := range validate.NewSchemaValidator(schema, nil, "", strfmt.Default).Validate(obj.Object).Errors {
		fault := Fault{Cause: "does not fit the schema"}
		if invalid, ok := errors.AsType[*openapierrors.Validation](err); ok {
			_, cause, _ := strings.Cut(invalid.Error(), " in body ")
			fault.Field = strings.TrimPrefix(invalid.Name, ".")
			fault.Cause, _, _ = strings.Cut(cause, `: "`)
		}
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		// The rules assume that the types are right.
		faults = s.checkRules("", obj.DeepCopy().Object, schema)
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Field+" "+a.Cause, b.Field+" "+b.Cause) })
	return faults
}

// checkRules covers what Kubernetes adds to OpenAPI. It fills in the defaults, which the rules see.
func (s *Schemas) checkRules(path string, value any, schema *spec.Schema) (faults []Fault) {
	switch value := value.(type) {
	case map[string]any:
		for name, property := range schema.Properties {
			if value[name] == nil && property.Default != nil && name != "status" {
				value[name] = property.Default
			}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if below := Below(schema, name); below != nil {
				faults = append(faults, s.checkRules(strings.TrimPrefix(path+"."+name, "."), value[name], below)...)
			}
		}
	case []any:
		if schema.Items == nil {
			break
		}
		seen := map[string]bool{}
		for i, item := range value {
			place := fmt.Sprintf("%s[%d]", path, i)
			if key, unique := keyOf(item, schema); unique && seen[key] {
				faults = append(faults, Fault{place, "repeats an earlier entry"})
			} else {
				seen[key] = true
			}
			faults = append(faults, s.checkRules(place, item, schema.Items.Schema)...)
		}
	}
	rules, _ := schema.Extensions["x-kubernetes-validations"].([]any)
	for _, rule := range rules {
		if rule := rule.(map[string]any); !s.holds(rule["rule"].(string), value) {
			faults = append(faults, Fault{path, fmt.Sprint(rule["message"])})
		}
	}
	return faults
}

// Below returns the schema of a field of an object, or of an entry of a map, and nil if there is none.
func Below(schema *spec.Schema, name string) *spec.Schema {
	if property, known := schema.Properties[name]; known {
		return &property
	}
	if schema.AdditionalProperties != nil {
		return schema.AdditionalProperties.Schema
	}
	return nil
}

// keyOf returns what identifies an item in its list, and whether the list allows no duplicates.
func keyOf(item any, list *spec.Schema) (key string, unique bool) {
	listType, _ := list.Extensions.GetString("x-kubernetes-list-type")
	names, _ := list.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	for _, name := range names {
		key += fmt.Sprintf("%q", item.(map[string]any)[name])
	}
	if listType == "set" {
		return fmt.Sprint(item), true
	}
	return key, listType == "map"
}

// holds evaluates a rule. A rule about edits always holds, and a rule that cannot be evaluated never does.
func (s *Schemas) holds(rule string, self any) bool {
	if strings.Contains(rule, "oldSelf") {
		return true
	}
	if s.rules[rule] == nil {
		checked, issues := s.env.Compile(rule)
		if issues.Err() != nil {
			return false
		}
		program, err := s.env.Program(checked, cel.EvalOptions(cel.OptOptimize))
		if err != nil {
			return false
		}
		s.rules[rule] = program
	}
	result, _, err := s.rules[rule].Eval(map[string]any{"self": self})
	return err == nil && result.Value() == true
}
