package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// A field that is null and a field that is missing are alike: expressions see the variables without their nulls, and
// a comparison with null takes a missing field for null.

// IsMissing reports whether an error comes from reading a field that is not there.
func IsMissing(err error) bool { return err != nil && strings.Contains(err.Error(), "no such key") }

func missingAsNull(value ref.Val) ref.Val {
	switch value := value.(type) {
	case *types.Err:
		if IsMissing(value) {
			return types.NullValue
		}
	case *types.Optional:
		if !value.HasValue() {
			return types.NullValue
		}
	}
	return value
}

func isNull(node ast.Expr) bool { return node.AsLiteral() == types.NullValue }

// isPlainRead reports whether an expression only copies a value, which then keeps its nulls.
func isPlainRead(root ast.NavigableExpr) bool {
	isTest := func(node ast.NavigableExpr) bool {
		function := node.AsCall().FunctionName()
		return node.AsSelect().IsTestOnly() || function == operators.OptSelect || function == operators.OptIndex
	}
	_, isPath := pathOf(root)
	return isPath && len(ast.MatchDescendants(root, isTest)) == 0
}

// variablesFor cleans a variable when an expression first reads it.
func (s *Scope) variablesFor(e expression) map[string]any {
	if e.keepsNulls {
		return s.Variables
	}
	if s.withoutNulls == nil {
		s.withoutNulls = map[string]any{}
		for name, value := range s.Variables {
			s.withoutNulls[name] = func() any {
				cleaned, _ := withoutNulls(value)
				return cleaned
			}
		}
	}
	return s.withoutNulls
}

// withoutNulls drops the null entries of all maps in a value. It copies only what it changes.
func withoutNulls(value any) (_ any, changed bool) {
	switch value := value.(type) {
	case map[string]any:
		cleaned := value
		for key, entry := range value {
			entry, differs := withoutNulls(entry)
			if (differs || entry == nil) && !changed {
				cleaned, changed = maps.Clone(value), true
			}
			if entry == nil {
				delete(cleaned, key)
			} else if differs {
				cleaned[key] = entry
			}
		}
		return cleaned, changed
	case []any:
		cleaned := value
		for i, item := range value {
			item, differs := withoutNulls(item)
			if differs && !changed {
				cleaned, changed = slices.Clone(value), true
			}
			if differs {
				cleaned[i] = item
			}
		}
		return cleaned, changed
	}
	return value, false
}
