// Package expr fills CEL expressions, written as ${…}, into decoded JSON. As it works on parsed values,
// what an expression returns stays a value, and never becomes structure.
package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
)

const (
	maxLength = 4096
	// costLimit allows some thousands of operations, which take about a millisecond.
	costLimit = 20_000
	// listCostLimit allows a loop or two over a thousand items.
	listCostLimit = 5 * costLimit
	// scopeCostLimit is for all the expressions that are filled in with one Scope.
	scopeCostLimit = 10 * costLimit
)

// Env knows the variables that expressions may use. It offers no function that reads anything else.
type Env struct {
	cel       *cel.Env
	variables []string
	limit     uint64
}

// NewEnv returns an environment with variables of any type, for administrators' expressions.
func NewEnv(variables ...string) (*Env, error) {
	return newEnv(variables, ext.Strings(), encoderFunctions())
}

// ForLongLists returns the environment with a higher limit on the cost of each expression.
func (e *Env) ForLongLists() *Env {
	return &Env{cel: e.cel, variables: e.variables, limit: listCostLimit}
}

// NewPlainEnv is NewEnv without loops and the string extensions, for tenants' expressions.
func NewPlainEnv(variables ...string) (*Env, error) {
	return newEnv(variables, cel.ClearMacros(), cel.Macros(cel.HasMacro))
}

func newEnv(variables []string, more ...cel.EnvOption) (*Env, error) {
	options := []cel.EnvOption{
		Guards(), cel.OptionalTypes(), ext.Encoders(ext.EncodersVersion(0)), cel.ParserExpressionSizeLimit(maxLength),
	}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(append(options, more...)...)
	return &Env{cel: env, variables: variables, limit: costLimit}, err
}

// Scope is what templates are filled in with.
type Scope struct {
	// Variables must not change once the scope is in use.
	Variables map[string]any
	// Room is how many more bytes their expressions may give.
	Room int
	// AsText, if set, makes text of whatever an expression gives, and may escape or refuse it.
	// Lone is set for an expression that is its whole string.
	AsText func(piece string, lone bool) (string, error)

	spent        uint64
	withoutNulls map[string]any
}

// Error never quotes an expression, which may hold a secret. Its cause may repeat a word of the expression.
type Error struct {
	// Place is the path within the value, and "" for the value itself.
	Place string
	Cause error
}

func (e *Error) Error() string { return strings.TrimPrefix(e.Place+": "+e.Cause.Error(), ": ") }

type expression struct {
	cel.Program
	limit      uint64
	keepsNulls bool
}

func (e *Env) compile(source string) (expression, error) {
	checked, err := Check(e.cel, source)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), " (in container")
		return expression{}, fmt.Errorf("%s. For a literal ${ write $${. The variables are %s",
			cause, strings.Join(e.variables, ", "))
	}
	compiled := expression{limit: e.limit, keepsNulls: isPlainRead(ast.NavigateAST(checked.NativeRep()))}
	compiled.Program, err = NewProgram(e.cel, checked, e.limit)
	return compiled, err
}

func (s *Scope) evaluate(e expression) (any, error) {
	if s.spent > scopeCostLimit {
		return nil, fmt.Errorf("together, the expressions are over the cost limit of %d: use fewer", scopeCostLimit)
	}
	result, details, err := e.Eval(s.variablesFor(e))
	if cost := details.ActualCost(); cost != nil {
		s.spent += min(*cost, e.limit)
	}
	cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err)
	if ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return nil, fmt.Errorf("the expression is over the cost limit of %d: simplify it, or loop over less", e.limit)
	}
	if err != nil {
		return nil, err
	}
	return s.plain(result)
}

// plain returns a result in the types of decoded JSON. An empty optional is nil, and is left out of a list or a map.
func (s *Scope) plain(value ref.Val) (any, error) {
	const perValue = 16
	text, _ := value.(types.String)
	s.Room -= perValue + len(text)
	if s.Room < 0 {
		return nil, errors.New("the expressions give more than the limit")
	}
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return s.plain(value.GetValue())
	case types.Bool, types.Int, types.String:
		return value.Value(), nil
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, errors.New("the expression gives no finite number")
		}
		return value.Value(), nil
	case traits.Mapper:
		return s.plainMap(value)
	case traits.Lister:
		return s.plainList(value)
	}
	return nil, fmt.Errorf("the expression gives a value of the type %s, which JSON does not have: "+
		"convert it, as with string()", value.Type().TypeName())
}

func isEmptyOptional(value ref.Val) bool {
	optional, isOptional := value.(*types.Optional)
	return isOptional && !optional.HasValue()
}

func (s *Scope) plainList(value traits.Lister) (any, error) {
	list := []any{}
	for items := value.Iterator(); items.HasNext() == types.True; {
		next := items.Next()
		item, err := s.plain(next)
		if err != nil {
			return nil, err
		}
		if !isEmptyOptional(next) {
			list = append(list, item)
		}
	}
	return list, nil
}

func (s *Scope) plainMap(value traits.Mapper) (any, error) {
	entries := map[string]any{}
	for _, next := range keysOf(value) {
		key, isText := next.(types.String)
		if !isText {
			return nil, errors.New("the expression gives a map whose keys are not strings")
		}
		var err error
		s.Room -= len(key)
		if entries[string(key)], err = s.plain(value.Get(key)); err != nil {
			return nil, err
		}
		if isEmptyOptional(value.Get(key)) {
			delete(entries, string(key))
		}
	}
	return entries, nil
}
