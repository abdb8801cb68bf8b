package expr

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// NewProgram puts these functions around operands. No expression can name them.
const (
	// inOrder gives the sorted keys of a map, for a loop to walk.
	inOrder = "@inOrder"
	// These give their operand, and cost by its size: only if it is text, always, or unless it is a map.
	weighText, weighAll, weighList = "@weighText", "@weighAll", "@weighList"
	// orNull gives null for a field that is missing.
	orNull = "@orNull"
)

// Guards returns the option that an environment needs for Check and NewProgram.
func Guards() cel.EnvOption {
	same := func(value ref.Val) ref.Val { return value }
	var options []cel.EnvOption
	for name, binding := range map[string]func(ref.Val) ref.Val{
		inOrder: sortedKeys, weighText: same, weighAll: same, weighList: same,
	} {
		overload := cel.Overload(name+"_dyn", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(binding))
		options = append(options, cel.Function(name, overload))
	}
	options = append(options, cel.Function(orNull, cel.Overload(orNull+"_dyn", []*cel.Type{cel.DynType}, cel.DynType,
		cel.OverloadIsNonStrict(), cel.UnaryBinding(missingAsNull))))
	return cel.Lib(library(options))
}

type library []cel.EnvOption

func (l library) CompileOptions() []cel.EnvOption   { return l }
func (library) ProgramOptions() []cel.ProgramOption { return nil }

// NewProgram returns a program that walks maps in the order of their keys, and whose cost limit also bounds its memory.
// CEL by itself charges after a call, and takes many calls on large values to be free. It modifies checked.
func NewProgram(env *cel.Env, checked *cel.Ast, limit uint64) (cel.Program, error) {
	tree := checked.NativeRep()
	r := rewriter{ExprFactory: ast.NewExprFactory(), nextID: ast.MaxID(tree)}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(r.visit))
	return env.Program(checked,
		cel.CostTracking(sizeCosts{limit}), cel.CostLimit(limit), cel.CustomDecoratorV2(guardProducts(env, limit)))
}

type rewriter struct {
	ast.ExprFactory
	nextID int64
}

func (r *rewriter) wrap(function string, operand ast.Expr) ast.Expr {
	r.nextID++
	return r.NewCall(r.nextID, function, operand)
}

func (r *rewriter) visit(node ast.Expr) {
	switch node.Kind() {
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		node.SetKindCase(r.NewComprehension(node.ID(), r.wrap(inOrder, loop.IterRange()), loop.IterVar(),
			loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	case ast.CallKind:
		call := node.AsCall()
		name, operands := call.FunctionName(), slices.Clone(call.Args())
		if call.IsMemberFunction() {
			operands = slices.Insert(operands, 0, call.Target())
		}
		wrapper := wrapperFor(name, operands)
		for i, operand := range operands {
			if wrapper != "" && !isLiteral(operand) {
				operands[i] = r.wrap(wrapper, operand)
			}
		}
		if call.IsMemberFunction() {
			node.SetKindCase(r.NewMemberCall(node.ID(), name, operands[0], operands[1:]...))
		} else {
			node.SetKindCase(r.NewCall(node.ID(), name, operands...))
		}
	}
}

// wrapperFor returns the function to put around operands. Where the time does not grow with them, that is mostly "".
func wrapperFor(function string, operands []ast.Expr) string {
	switch function {
	case operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot,
		operators.NotStrictlyFalse, operators.Index, operators.OptIndex, operators.OptSelect,
		overloads.TypeConvertDyn, overloads.TypeConvertType,
		"optional.of", "optional.ofNonZeroValue", "hasValue", "value", "or", "orValue", "first", "last":
		return ""
	case operators.Add, overloads.Size:
		return weighText
	case operators.In:
		return weighList
	case operators.Equals, operators.NotEquals:
		if slices.ContainsFunc(operands, isNull) {
			return orNull
		}
		if slices.ContainsFunc(operands, isLiteral) {
			return ""
		}
	}
	return weighAll
}

func sortedKeys(value ref.Val) ref.Val {
	entries, isMap := value.(traits.Mapper)
	if !isMap {
		return value
	}
	return types.NewRefValList(types.DefaultTypeAdapter, keysOf(entries))
}

func keysOf(entries traits.Mapper) (keys []ref.Val) {
	for all := entries.Iterator(); all.HasNext() == types.True; {
		keys = append(keys, all.Next())
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// compareKeys orders keys of different types by the type's name.
func compareKeys(a, b ref.Val) int {
	if byType := cmp.Compare(a.Type().TypeName(), b.Type().TypeName()); byType != 0 {
		return byType
	}
	if comparer, isOrdered := a.(traits.Comparer); isOrdered {
		order, _ := comparer.Compare(b).(types.Int)
		return int(order)
	}
	return 0
}
