package expr

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	textutil "pawl.dev/pawl/internal/core/text"
)

const (
	// One unit of cost pays for handling this many bytes.
	bytesPerUnit = 256
	// Each element of a list or map counts for this many bytes beside its text.
	bytesPerElement = 32
	// maxWeight is past every cost limit.
	maxWeight = 32 << 20
)

// sizeCosts prices the functions that NewProgram adds, joined lists, and the functions in products.
type sizeCosts struct{ limit uint64 }

// CallCost implements interpreter.ActualCostEstimator.
func (c sizeCosts) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	var bytes int
	switch function {
	case inOrder:
		if _, isMap := args[0].(traits.Mapper); isMap {
			bytes = length(args[0]) * bytesPerElement
		}
	case weighText:
		if _, isContainer := args[0].(traits.Iterable); !isContainer {
			bytes = length(args[0])
		}
	case operators.Add:
		_, isList := result.(traits.Lister)
		if _, isLoops := result.(traits.MutableLister); !isList || isLoops { // A loop appends to its result in place.
			return nil
		}
		bytes = (1 + length(result)) * bytesPerUnit
	case weighList, weighAll:
		if _, isMap := args[0].(traits.Mapper); !isMap || function == weighAll {
			bytes = weight(args[0], int(c.limit+1)*bytesPerUnit)
		}
	default:
		product, isProduct := products[function]
		if !isProduct {
			return nil
		}
		bytes = bytesPerUnit + product(args)
	}
	return new(uint64(bytes / bytesPerUnit))
}

// length counts a string's bytes, which takes no time, in place of its characters.
func length(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value)
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return int(size)
	}
	return 0
}

// weight returns the size of a value with all that it holds. It stops counting past room.
func weight(value ref.Val, room int) (bytes int) {
	switch value := value.(type) {
	case *types.Optional:
		if value.HasValue() {
			return weight(value.GetValue(), room)
		}
	case traits.Iterable:
		entries, isMap := value.(traits.Mapper)
		for all := value.Iterator(); bytes < room && all.HasNext() == types.True; {
			element := all.Next()
			bytes += bytesPerElement + weight(element, room-bytes)
			if isMap {
				bytes += weight(entries.Get(element), room-bytes)
			}
		}
		return bytes
	}
	return length(value)
}

// products holds the work, in bytes, of the functions where that can be one operand's size times another's.
var products = map[string]func(args []ref.Val) int{
	"indexOf":     searchWork,
	"lastIndexOf": searchWork,
	"replace": func(args []ref.Val) int {
		return strings.Count(textOf(args[0]), textOf(args[1])) * length(args[2])
	},
	"join": func(args []ref.Val) int { return length(args[0]) * len(textOf(args[len(args)-1])) },
	"split": func(args []ref.Val) int {
		return strings.Count(textOf(args[0]), textOf(args[1])) * bytesPerElement
	},
	overloads.Matches: func(args []ref.Val) int {
		const bytesPerInstruction = 64
		pattern := textOf(args[1])
		if len(pattern) > maxLength {
			return maxWeight
		}
		size := len(pattern)
		if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			size = max(size, textutil.RegexSize(tree))
		}
		return size * (bytesPerInstruction + length(args[0]))
	},
}

func searchWork(args []ref.Val) int { return length(args[0]) * length(args[1]) }

func textOf(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

// guardProducts stops a call in products before it begins, if that call alone is over the limit.
func guardProducts(env *cel.Env, limit uint64) interpreter.InterpretableDecoratorV2 {
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, isCall := step.(interpreter.InterpretableCall)
		if !isCall || products[call.Function()] == nil {
			return step, nil
		}
		name := call.Function()
		bindings, err := env.Functions()[name].Bindings()
		if err != nil {
			return nil, err
		}
		binding := bindings[slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })]
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			if uint64(products[name](args)/bytesPerUnit) > limit {
				// That is how CEL's own cost limit ends an evaluation. An error value could be swallowed by ||.
				panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "cost limit"})
			}
			switch {
			case binding.Function != nil:
				return binding.Function(args...)
			case binding.OperandTrait == 0 || args[0].Type().HasTrait(binding.OperandTrait):
				return binding.Binary(args[0], args[1])
			}
			return types.NewErr("no such overload: %s", name)
		}), nil
	}
}
