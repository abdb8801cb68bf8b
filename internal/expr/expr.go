// Package expr fills CEL expressions, written as ${…}, into decoded JSON. As it works on parsed values,
// what an expression returns stays a value, and never becomes structure.
package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

const (
	maxLength = 4096
	// costLimit allows some thousands of operations, which take about a millisecond.
	costLimit = 20_000
)

// Env knows the variables that expressions may use. It offers no function that reads anything else.
type Env struct{ cel *cel.Env }

// NewEnv returns an environment with variables of any type.
func NewEnv(variables ...string) (*Env, error) {
	options := []cel.EnvOption{cel.OptionalTypes(), ext.Strings(), ext.Encoders(), cel.ParserExpressionSizeLimit(maxLength)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	return &Env{cel: env}, err
}

type expression struct {
	source  string
	program cel.Program
}

func (e *Env) compile(source string) (*expression, error) {
	checked, issues := e.cel.Compile(source)
	if issues.Err() != nil {
		cause, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		return nil, fmt.Errorf("${%s}: %s. For a literal ${ write $${", source, cause)
	}
	program, err := e.cel.Program(checked, cel.CostLimit(costLimit))
	return &expression{source: source, program: program}, err
}

func (e *expression) evaluate(variables map[string]any) (any, error) {
	result, _, err := e.program.Eval(variables)
	var value any
	if err == nil {
		value, err = plain(result)
	}
	if err != nil {
		return nil, fmt.Errorf("${%s}: %w", e.source, err)
	}
	return value, nil
}

// plain returns a result in the types of decoded JSON.
func plain(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.String:
		return value.Value(), nil
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, errors.New("it gives no finite number")
		}
		return value.Value(), nil
	case traits.Mapper:
		return plainMap(value)
	case traits.Lister:
		list := []any{}
		for items := value.Iterator(); items.HasNext() == types.True; {
			item, err := plain(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	return nil, fmt.Errorf("it gives a value of the type %s, which JSON does not have: convert it, as with string()", value.Type().TypeName())
}

func plainMap(value traits.Mapper) (any, error) {
	entries := map[string]any{}
	for keys := value.Iterator(); keys.HasNext() == types.True; {
		key, isText := keys.Next().(types.String)
		if !isText {
			return nil, errors.New("it gives a map whose keys are not strings")
		}
		var err error
		if entries[string(key)], err = plain(value.Get(key)); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
