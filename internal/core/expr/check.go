package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
)

// These bound the size of types. The type checker has no limit, and its time grows steeply with that size.
const (
	maxNesting = 32
	// Each map such as {a: a} can double the size of a type.
	maxComputedKeys = 8
)

// Check is env.Compile within a bound. Its error is the first cause, without the source.
func Check(env *cel.Env, source string) (*cel.Ast, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() == nil {
		root := ast.NavigateAST(parsed.NativeRep())
		if len(ast.MatchDescendants(root, hasComputedKey)) > maxComputedKeys {
			return nil, fmt.Errorf("it has more than the limit of %d maps with computed keys", maxComputedKeys)
		}
		if nesting(root) > maxNesting {
			return nil, fmt.Errorf("it nests lists, maps and loops more than the limit of %d deep", maxNesting)
		}
		parsed, issues = env.Check(parsed)
	}
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	return parsed, nil
}

// nesting returns how deep a type in the expression can be at most.
func nesting(node ast.NavigableExpr) int {
	var deepest, sum int
	for _, child := range node.Children() {
		depth := nesting(child)
		deepest, sum = max(deepest, depth), sum+depth
	}
	switch node.Kind() {
	case ast.ListKind, ast.MapKind:
		return deepest + 1
	case ast.ComprehensionKind:
		return sum // The body can wrap what the range has.
	case ast.CallKind:
		if name := node.AsCall().FunctionName(); name == overloads.TypeConvertType || strings.HasPrefix(name, "of") {
			return deepest + 1
		}
	}
	return deepest
}

func hasComputedKey(node ast.NavigableExpr) bool {
	return node.Kind() == ast.MapKind && slices.ContainsFunc(node.AsMap().Entries(), func(entry ast.EntryExpr) bool {
		return !isLiteral(entry.AsMapEntry().Key())
	})
}

func isLiteral(node ast.Expr) bool { return node.Kind() == ast.LiteralKind }

// Count returns how many expressions a decoded JSON value has, for a limit on compiling them. The time for that grows
// with the square of the length, so an expression of the greatest length counts as 257.
func Count(value any) (count int) {
	switch value := value.(type) {
	case string:
		_, sources, _ := split(value) // Compile reports the error.
		for _, source := range sources {
			count += 1 + len(source)*len(source)>>16
		}
	case []any:
		for _, item := range value {
			count += Count(item)
		}
	case map[string]any:
		for key, entry := range value {
			count += Count(key) + Count(entry)
		}
	}
	return count
}
