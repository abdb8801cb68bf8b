package crd

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
)

// Harm returns what a stored object would lose under the next schema, and where it would become invalid. A fault that
// the object has already does not count. Nor does the loss of a default, which no edit could take out of the object.
func (k *Schema) Harm(ctx context.Context, next *Schema, stored map[string]any) []Fault {
	// This is how the API server would read it.
	read := runtime.DeepCopyJSON(stored)
	pruning.Prune(read, next.structural, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(read, next.structural)
	defaulting.Default(read, next.structural)

	faults := next.faultsOfStored(ctx, read)
	if len(faults) > 0 {
		known := k.faultsOfStored(ctx, stored)
		faults = slices.DeleteFunc(faults, func(f Fault) bool { return slices.Contains(known, f) })
	}
	return sorted(append(faults, losses("", stored, read, k.structural)...))
}

// faultsOfStored returns what would stand in the way of an update that changes nothing.
func (k *Schema) faultsOfStored(ctx context.Context, content map[string]any) []Fault {
	return append(k.checkTypes(content), k.checkRules(ctx, content, content, unnamedRepeat)...)
}

// losses returns the fields that a value had, and no longer has. The schema is the one that it had, or nil.
func losses(path string, had, has any, s *schema.Structural) (lost []Fault) {
	if s == nil {
		s = &schema.Structural{}
	}
	switch had := had.(type) {
	case []any:
		items, _ := has.([]any)
		for i := range min(len(had), len(items)) {
			lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), had[i], items[i], s.Items)...)
		}
	case map[string]any:
		fields, _ := has.(map[string]any)
		if path != "" {
			path += "."
		}
		for name, value := range had {
			below := fieldOf(s, name)
			if kept, isKept := fields[name]; isKept {
				lost = append(lost, losses(path+name, value, kept, below)...)
			} else if value != nil && !isDefault(value, below) {
				lost = append(lost, Fault{path + name, "would be dropped"})
			}
		}
	}
	return lost
}

func fieldOf(s *schema.Structural, name string) *schema.Structural {
	if property, named := s.Properties[name]; named {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

func isDefault(value any, s *schema.Structural) bool {
	if s == nil {
		return false
	}
	filled := runtime.DeepCopyJSONValue(s.Default.Object)
	defaulting.Default(filled, s)
	return reflect.DeepEqual(value, filled)
}
