package validate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/object"
)

// knownKind is one version of a kind. It has either a schema or a Go type.
type knownKind struct {
	schema  *crd.Schema
	written *apiextensionsv1.JSONSchemaProps
	goType  reflect.Type

	namespaced, hasStatus bool
}

// define returns the kinds that a CRD serves, and what the API server would find wrong with their schemas.
func define(obj *unstructured.Unstructured) (kinds map[schema.GroupVersionKind]*knownKind, faults []crd.Fault) {
	var definition apiextensionsv1.CustomResourceDefinition
	if encoded, err := obj.MarshalJSON(); err != nil || json.Unmarshal(encoded, &definition) != nil {
		return nil, nil // Its shape is reported.
	}
	spec := definition.Spec
	if name := spec.Names.Plural + "." + spec.Group; definition.Name != name {
		faults = append(
			faults,
			crd.Fault{Field: "metadata.name", Cause: "must be spec.names.plural, '.' and spec.group"},
		)
	}
	kinds = map[schema.GroupVersionKind]*knownKind{}
	for i, version := range spec.Versions {
		at := field.NewPath("spec", "versions").Index(i).Child("schema", "openAPIV3Schema")
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			faults = append(faults, crd.Fault{Field: at.String(), Cause: "it is required"})
			continue
		}
		compiled, err := crd.Compile(version.Schema.OpenAPIV3Schema)
		if err != nil {
			faults = append(faults, crd.Fault{Field: at.String(), Cause: err.Error()})
			continue
		}
		flaws := compiled.Flaws(at)
		faults = append(faults, flaws...)
		if version.Served && len(flaws) == 0 {
			kind := schema.GroupVersionKind{Group: spec.Group, Version: version.Name, Kind: spec.Names.Kind}
			kinds[kind] = &knownKind{
				schema:     compiled,
				written:    version.Schema.OpenAPIV3Schema,
				namespaced: spec.Scope == apiextensionsv1.NamespaceScoped,
				hasStatus:  version.Subresources != nil && version.Subresources.Status != nil,
			}
		}
	}
	return kinds, faults
}

// kindOf returns nil if the kind is not known.
func (c *Checker) kindOf(kind schema.GroupVersionKind) *knownKind {
	if goType := builtInType(kind); goType != nil {
		return &knownKind{goType: goType, namespaced: !slices.Contains(clusterScoped, kind.Kind)}
	}
	return c.custom[kind]
}

// whyNotServed returns "" for a kind that is known, or that a CRD which was not given may define.
func (c *Checker) whyNotServed(kind schema.GroupVersionKind) string {
	if c.kindOf(kind) != nil {
		return ""
	}
	var versions []string
	for other := range c.custom {
		if other.GroupKind() == kind.GroupKind() {
			versions = append(versions, other.GroupVersion().String())
		}
	}
	switch {
	case len(versions) > 0:
		return fmt.Sprintf(
			"the kind %s is not served as %s: use %s",
			kind.Kind,
			kind.GroupVersion(),
			slices.Max(versions),
		)
	case kind.Group == v1alpha1.GroupVersion.Group:
		return fmt.Sprintf("Pawl has no kind %s. Case counts, as in GitRepo", kind.Kind)
	case isBuiltInGroup(kind.Group):
		return fmt.Sprintf("Kubernetes does not serve the kind %s of %s. Case counts, as in ConfigMap",
			kind.Kind, kind.GroupVersion())
	}
	return ""
}

// admit checks an object as a create would, and fills in the defaults of a CRD.
func (k *knownKind) admit(obj *unstructured.Unstructured) (faults []crd.Fault) {
	if k.schema != nil {
		faults = checkMetadata(obj, k.namespaced, validation.NameIsDNSSubdomain)
		return append(faults, k.schema.Admit(obj.Object, k.hasStatus)...)
	}
	faults = shape{}.check("", obj.Object, k.goType)
	if obj.GroupVersionKind() == crdKind && len(faults) == 0 {
		_, faults = define(obj)
	}
	return append(faults, checkMetadata(obj, k.namespaced, nameRule(obj.GroupVersionKind().GroupKind()))...)
}

// checkDraft finds the faults of an object that Pawl fills in and applies, as far as no expression can mend them.
func (k *knownKind) checkDraft(draft map[string]any) []crd.Fault {
	open := shape{isFilledIn: true}
	if k.schema == nil {
		return open.check("", draft, k.goType)
	}
	return slices.DeleteFunc(k.schema.Prune(runtime.DeepCopyJSON(draft)), func(f crd.Fault) bool {
		return open.isOpen(f.Field)
	})
}

// SchemasOf returns the schemas that are known of an API group and version, for Program.CheckFields.
func (c *Checker) SchemasOf(version schema.GroupVersion) *automations.Schemas {
	if known, ok := c.schemas[version]; ok {
		return known
	}
	components := components{}
	add := func(kind schema.GroupVersionKind, root map[string]any) {
		root["x-kubernetes-group-version-kind"] = []schema.GroupVersionKind{kind}
		components[kind.Kind] = root
	}
	for name := range scheme.Scheme.KnownTypes(version) {
		if goType := builtInType(version.WithKind(name)); goType != nil {
			add(version.WithKind(name), components.propertiesOf(goType))
		}
	}
	for kind, known := range c.custom {
		if kind.GroupVersion() == version {
			add(kind, components.ofCustom(known.written))
		}
	}
	schemas := &automations.Schemas{}
	encoded, _ := json.Marshal(map[string]any{"components": map[string]any{"schemas": components}}) // It is plain data.
	if json.Unmarshal(encoded, schemas) != nil {
		schemas = nil
	}
	c.schemas[version] = schemas
	return schemas
}

// components are the named schemas of an OpenAPI document. Those of Go types have only the names of the fields.
type components map[string]any

func (all components) of(t reflect.Type) map[string]any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || isOpaque(t) {
		return map[string]any{}
	}
	name := t.PkgPath() + "." + t.Name()
	if all[name] == nil {
		all[name] = map[string]any{} // A type may hold itself.
		all[name] = all.propertiesOf(t)
	}
	return map[string]any{"$ref": "#/components/schemas/" + name}
}

func (all components) propertiesOf(t reflect.Type) map[string]any {
	properties := map[string]any{}
	for name, below := range object.FieldsOf(t) {
		properties[name] = all.of(below)
	}
	return map[string]any{"properties": properties}
}

// ofCustom adds the fields that every object has, as the API server does when it publishes a schema.
func (all components) ofCustom(written *apiextensionsv1.JSONSchemaProps) map[string]any {
	properties := map[string]any{"apiVersion": map[string]any{}, "kind": map[string]any{}}
	for name, property := range written.Properties {
		properties[name] = property
	}
	properties["metadata"] = all.of(metadataType)
	return map[string]any{
		"properties": properties, "x-kubernetes-preserve-unknown-fields": written.XPreserveUnknownFields,
	}
}
