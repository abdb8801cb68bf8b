package automations

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/object"
)

// Schemas is the OpenAPI document of one API group and version.
type Schemas struct {
	Components struct {
		Schemas map[string]*node `json:"schemas"`
	} `json:"components"`
}

type node struct {
	Ref        string                    `json:"$ref"`
	AllOf      []*node                   `json:"allOf"`
	Properties map[string]*node          `json:"properties"`
	Additional json.RawMessage           `json:"additionalProperties"`
	Preserves  bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	Kinds      []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// CheckFields finds a misspelt field in an expression. schemasOf returns nil if Kubernetes publishes no schema.
func (p *Program) CheckFields(schemasOf func(schema.GroupVersion) *Schemas) error {
	check := func(use expr.Use, kind schema.GroupVersionKind, depth int) error {
		if IsSecret(kind) && len(use.Path) > depth && use.Path[depth] == "data" {
			return invalid(use.Place, "expressions see none of a Secret's values: "+
				"have a wait step name the Secret, and pass on steps.NAME.secrets.KEY")
		}
		return schemasOf(kind.GroupVersion()).check(use, kind, depth)
	}
	checkObjectOf := func(use expr.Use, s *Step, depth int) error {
		if s.KubeConfig != nil && object.IsCustom(s.Kind.GroupKind()) {
			return nil // Another cluster may have another release of the CRD.
		}
		return check(use, s.Kind, depth)
	}
	var errs []error
	if p.when != nil {
		for _, use := range p.when.uses {
			errs = append(errs, check(use, p.Kind, 1))
		}
	}
	for _, s := range p.Steps {
		for _, use := range s.uses() {
			switch {
			case use.Path[0] == VarObject:
				errs = append(errs, check(use, p.Kind, 1))
			case use.Path[0] == VarSelf && s.Waits():
				errs = append(errs, checkObjectOf(use, s, 1))
			}
		}
		for _, use := range p.outputUses(s) {
			if len(use.Path) > 2 && (use.Path[2] == OutObject || use.Path[2] == OutObjects) {
				errs = append(errs, checkObjectOf(use, p.Step(use.Path[1]), 3))
			}
		}
	}
	return cmp.Or(errs...)
}

// check follows a path for as long as the schema lists all fields. The object itself is at depth.
func (s *Schemas) check(use expr.Use, kind schema.GroupVersionKind, depth int) error {
	if s == nil {
		return nil
	}
	var at *node
	for _, candidate := range s.Components.Schemas {
		if slices.Contains(candidate.Kinds, kind) {
			at = candidate
		}
	}
	for i := depth; i < len(use.Path); i++ {
		at = s.resolve(at)
		if at == nil || len(at.Properties) == 0 {
			return nil
		}
		next := at.Properties[use.Path[i]]
		if next == nil && !at.Preserves && at.Additional == nil {
			return noField(use.Place, use.Path[:i], use.Path[i], slices.Sorted(maps.Keys(at.Properties)))
		}
		at = next
	}
	return nil
}

func (s *Schemas) resolve(n *node) *node {
	if n != nil && len(n.AllOf) == 1 && len(n.Properties) == 0 {
		n = n.AllOf[0]
	}
	if n != nil && n.Ref != "" {
		return s.Components.Schemas[strings.TrimPrefix(n.Ref, "#/components/schemas/")]
	}
	return n
}
