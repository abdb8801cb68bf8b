// Package crd checks an object against its CRD with the API server's own code, but with no API server.
package crd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	v1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metadata "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	limits "k8s.io/apiserver/pkg/apis/cel"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Schemas holds the schemas of some kinds.
type Schemas struct{ byKind map[string]*Schema }

// Schema is the schema of one version of a kind.
type Schema struct {
	openAPI    *spec.Schema
	types      validation.SchemaValidator
	structural *schema.Structural
	// rules compiles the CEL rules on first use, because that is slow.
	rules func() *cel.Validator
}

// Load takes the CRDs among some manifests, each with one version.
func Load(manifests []*unstructured.Unstructured) (*Schemas, error) {
	s := &Schemas{byKind: map[string]*Schema{}}
	for _, manifest := range manifests {
		if manifest.GetKind() != "CustomResourceDefinition" {
			continue
		}
		if err := s.add(manifest); err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.GetName(), err)
		}
	}
	return s, nil
}

func (s *Schemas) add(manifest *unstructured.Unstructured) (err error) {
	var definition v1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &definition); err != nil {
		return err
	}
	s.byKind[definition.Spec.Names.Kind], err = Compile(definition.Spec.Versions[0].Schema.OpenAPIV3Schema)
	return err
}

// Compile prepares a schema for use.
func Compile(written *v1.JSONSchemaProps) (_ *Schema, err error) {
	props := &apiextensions.JSONSchemaProps{}
	if err := v1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, props, nil); err != nil {
		return nil, err
	}
	k := &Schema{}
	if k.types, k.openAPI, err = validation.NewSchemaValidator(props); err != nil {
		return nil, err
	}
	k.structural, err = schema.NewStructural(props)
	k.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(k.structural, true, limits.PerCallLimit) })
	return k, err
}

// At returns the schema of a kind's field. Where the path meets a list, it continues in the list's items.
func (s *Schemas) At(kind string, path ...string) *spec.Schema {
	at := s.byKind[kind].openAPI
	for _, name := range path {
		if at.Items != nil {
			at = at.Items.Schema
		}
		at = new(at.Properties[name])
	}
	return at
}

// Below returns the schema of a field of an object, or of an entry of a map, and nil if there is none.
func Below(parent *spec.Schema, name string) *spec.Schema {
	if property, known := parent.Properties[name]; known {
		return &property
	}
	if parent.AdditionalProperties != nil {
		return parent.AdditionalProperties.Schema
	}
	return nil
}

// Fault is why the API server would refuse an object. It repeats no value, but Admit gives a name that comes twice.
type Fault struct{ Field, Cause string }

// Check returns what stands in the way of creating obj, which has no unknown field.
func (s *Schemas) Check(obj *unstructured.Unstructured) (faults []Fault) {
	namespaced, path := obj.GetNamespace() != "", field.NewPath("metadata")
	for _, err := range metadata.ValidateObjectMetaAccessor(obj, namespaced, metadata.NameIsDNSSubdomain, path) {
		faults = append(faults, Fault{err.Field, err.Detail})
	}
	k, content := s.byKind[obj.GetKind()], obj.DeepCopy().Object
	defaulting.Default(content, k.structural)
	delete(content, "status") // A create ignores it.
	faults = append(faults, k.checkTypes(content)...)
	if len(faults) == 0 {
		// The rules assume that the types are right.
		faults = k.checkRules(context.Background(), content, nil, unnamedRepeat)
	}
	return sorted(faults)
}

func sorted(faults []Fault) []Fault {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Field+" "+a.Cause, b.Field+" "+b.Cause) })
	return faults
}

func (k *Schema) checkTypes(content map[string]any) (faults []Fault) {
	for _, err := range k.types.Validate(content).Errors {
		fault := Fault{Cause: "does not fit the schema"}
		if invalid, ok := errors.AsType[*openapierrors.Validation](err); ok {
			_, cause, _ := strings.Cut(invalid.Error(), " in body ")
			fault.Field = strings.TrimPrefix(invalid.Name, ".")
			fault.Cause, _, _ = strings.Cut(cause, `: "`)
		}
		faults = append(faults, fault)
	}
	return faults
}

// evaluationError comes before the message of a rule that could not be evaluated, and may quote a value.
var evaluationError = regexp.MustCompile(`(?s)^.* (evaluating|for) rule: `)

func unnamedRepeat(any) string { return "repeats an earlier entry" }

// checkRules covers what Kubernetes adds to OpenAPI. The old object is nil for a create. repeat gives the cause for an
// entry of a list whose key comes twice.
func (k *Schema) checkRules(
	ctx context.Context, content map[string]any, old any, repeat func(key any) string,
) (faults []Fault) {
	for _, err := range listtype.ValidateListSetsAndMaps(nil, k.structural, content) {
		faults = append(faults, Fault{err.Field, cmp.Or(err.Detail, repeat(err.BadValue))})
	}
	broken, _ := k.rules().Validate(ctx, nil, k.structural, content, old, limits.RuntimeCELCostBudget)
	for _, err := range broken {
		path := strings.TrimPrefix(err.Field, "<nil>") // That is the library's name for the object's root.
		faults = append(faults, Fault{path, evaluationError.ReplaceAllString(err.Detail, "")})
	}
	return faults
}
