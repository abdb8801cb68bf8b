package resolve

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/operators/catalog"
)

const (
	maxRuleLength = 2048
	// maxRuleCost is for one rule on one bundle. A loop over the properties costs about 10 for each.
	maxRuleCost = 100_000
	costPerStep = 10
)

// ruleEnv offers the functions that OLM does. Loops nest only twice, since each level can multiply a value before the
// cost limit sees it.
var ruleEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		expr.Guards(),
		cel.Variable("properties", cel.ListType(cel.MapType(cel.StringType, cel.DynType))),
		cel.Function("semver_compare", cel.Overload("semver_compare",
			[]*cel.Type{cel.DynType, cel.DynType}, cel.IntType, cel.BinaryBinding(compareVersions))),
		cel.ClearMacros(), cel.Macros(cel.HasMacro, cel.AllMacro, cel.ExistsMacro, cel.ExistsOneMacro, cel.FilterMacro),
		cel.ParserExpressionSizeLimit(maxRuleLength),
		cel.ASTValidators(cel.ValidateComprehensionNestingLimit(2)),
	)
})

func compareVersions(a, b ref.Val) ref.Val {
	first, firstErr := semver.ParseTolerant(fmt.Sprint(a.Value()))
	second, secondErr := semver.ParseTolerant(fmt.Sprint(b.Value()))
	if err := errors.Join(firstErr, secondErr); err != nil {
		return types.WrapErr(err)
	}
	return types.Int(first.Compare(second))
}

func newRule(source string) (cel.Program, error) {
	env, err := ruleEnv()
	if err != nil {
		return nil, err
	}
	checked, err := expr.Check(env, source)
	if err != nil {
		return nil, fmt.Errorf("the rule does not compile: %w", err)
	}
	if kind := checked.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return nil, errors.New("the rule gives neither true nor false")
	}
	return expr.NewProgram(env, checked, maxRuleCost)
}

// compileRule returns a test that a bundle fails if the rule cannot be evaluated on it, as when a field is missing.
func (u *universe) compileRule(source string, fault *error) func(*node) bool {
	program, err := newRule(source)
	if err != nil {
		*fault = err
		return nil
	}
	return func(n *node) bool {
		result, details, err := program.Eval(map[string]any{"properties": ruleInput(&n.Bundle)})
		if cost := details.ActualCost(); cost != nil {
			u.budget.spend(int(min(*cost, maxRuleCost)) / costPerStep)
		}
		if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
			*fault = errors.New("the rule costs more than the limit")
		}
		return result == types.True
	}
}

// ruleInput returns a bundle's properties as decoded JSON. Most are APIs, which skip the way through JSON.
func ruleInput(b *catalog.Bundle) []any {
	rest := *b
	rest.Provides = nil
	var input []any
	for _, property := range rest.AllProperties() {
		var value any
		_ = json.Unmarshal(property.Value, &value) // What does not decode is null.
		input = append(input, map[string]any{"type": property.Type, "value": value})
	}
	for _, gvk := range b.Provides {
		value := map[string]string{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}
		input = append(input, map[string]any{"type": "olm.gvk", "value": value})
	}
	return input
}
