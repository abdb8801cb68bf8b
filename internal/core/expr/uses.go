package expr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// Path leads from a variable to one of its fields, as in object.spec.facts.
type Path []string

// String writes the path as CEL does.
func (p Path) String() string {
	var written strings.Builder
	for i, name := range p {
		switch {
		case i == 0:
			written.WriteString(name)
		case name == "" || strings.ContainsAny(name, "./- "):
			written.WriteString("[" + strconv.Quote(name) + "]")
		default:
			written.WriteString("." + name)
		}
	}
	return written.String()
}

// Use is one field that an expression reads, with all that is below it.
type Use struct {
	Path
	// Each narrows that down, if the field is a list: it has the fields that are read of each element.
	// An empty path stands for the whole element.
	Each []Path
	// Place is where the expression stands, as in an Error.
	Place string
	// Bare is set if the expression is nothing but the path, and Lone if it is its whole string.
	Bare, Lone bool
	InKey      bool
	// PassedOn is set if the value only goes into the result, as it is or encoded. Nothing is decided by it.
	PassedOn bool
}

// computedWith describes an operand of which anything may be read, for any purpose.
var computedWith = Use{Each: []Path{{}}}

// Uses returns what the expressions of a value read. The value must have passed Compile.
func (e *Env) Uses(value any) []Use { return e.UsesOfList(value, computedWith.Each) }

// UsesOfList is Uses for an expression that gives a list, of whose elements only some fields are read.
func (e *Env) UsesOfList(value any, each []Path) []Use {
	return e.usesAt("", value, Use{Each: each, PassedOn: true})
}

func (e *Env) usesAt(place string, value any, result Use) (uses []Use) {
	switch value := value.(type) {
	case string:
		literals, sources, _ := split(value)
		for _, source := range sources {
			parsed, _ := e.cel.Parse(source)
			root := ast.NavigateAST(parsed.NativeRep())
			_, bare := pathOf(root)
			for _, use := range usesIn(root, result) {
				use.Path[0] = strings.TrimPrefix(use.Path[0], ".") // A leading dot reaches past a loop's variable.
				use.Place, use.Bare, use.Lone = strings.TrimPrefix(place, "."), bare, isLone(literals)
				if slices.Contains(e.variables, use.Path[0]) {
					uses = append(uses, use)
				}
			}
		}
	case []any:
		for i, item := range value {
			uses = append(uses, e.usesAt(fmt.Sprintf("%s[%d]", place, i), item, result)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, use := range e.usesAt(place, key, result) {
				use.InKey = true
				uses = append(uses, use)
			}
			uses = append(uses, e.usesAt(place+"."+key, value[key], result)...)
		}
	}
	return uses
}

// usesIn returns the longest paths in a navigable expression. result says how the expression's own value is used.
func usesIn(node ast.Expr, result Use) (uses []Use) {
	if path, ok := pathOf(node); ok {
		return []Use{{Path: path, Each: result.Each, PassedOn: result.PassedOn}}
	}
	if index, field := elementOf(node); index != nil {
		return append(usesIn(index.Args()[0], Use{Each: []Path{field}}), usesIn(index.Args()[1], computedWith)...)
	}
	part := Use{Each: computedWith.Each, PassedOn: result.PassedOn}
	switch node.Kind() {
	case ast.CallKind:
		return usesInCall(node.AsCall(), part)
	case ast.ComprehensionKind:
		return usesInLoop(node.AsComprehension(), result)
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			value := part
			value.PassedOn = part.PassedOn && !entry.AsMapEntry().IsOptional() // The error for {?a: b} repeats b.
			uses = append(uses, usesIn(entry.AsMapEntry().Key(), computedWith)...)
			uses = append(uses, usesIn(entry.AsMapEntry().Value(), value)...)
		}
		return uses
	case ast.ListKind:
		part.PassedOn = part.PassedOn && len(node.AsList().OptionalIndices()) == 0
	default:
		part = computedWith
	}
	for _, child := range node.(ast.NavigableExpr).Children() {
		uses = append(uses, usesIn(child, part)...)
	}
	return uses
}

func usesInCall(call ast.CallExpr, part Use) (uses []Use) {
	name, operands := call.FunctionName(), slices.Clone(call.Args())
	if call.IsMemberFunction() {
		operands = append(operands, call.Target())
		if namespace, ok := pathOf(call.Target()); ok && slices.Contains(encoders, namespace.String()+"."+name) {
			name, operands = namespace.String()+"."+name, call.Args()
		}
	}
	for i, operand := range operands {
		use := computedWith
		switch {
		case name == overloads.Size:
			use = Use{}
		case slices.Contains(encoders, name), name == operators.Conditional && i > 0,
			name == operators.Add, name == overloads.TypeConvertBytes, name == "orValue":
			use = part
		}
		uses = append(uses, usesIn(operand, use)...)
	}
	return uses
}

func usesInLoop(loop ast.ComprehensionExpr, result Use) (uses []Use) {
	var list Use
	body := loop.LoopStep()
	if isFilter(loop) {
		body, list.Each = body.AsCall().Args()[0], slices.Clone(result.Each)
	}
	for _, use := range append(usesIn(loop.LoopCondition(), computedWith), usesIn(body, computedWith)...) {
		if use.Path[0] == loop.IterVar() {
			list.Each = append(list.Each, use.Path[1:])
		} else {
			uses = append(uses, use)
		}
	}
	isAccumulator := func(use Use) bool { return use.Path[0] == loop.AccuVar() }
	uses = slices.DeleteFunc(append(uses, usesIn(loop.Result(), computedWith)...), isAccumulator)
	return slices.Concat(usesIn(loop.IterRange(), list), usesIn(loop.AccuInit(), computedWith), uses)
}

// isFilter recognises what the macro filter becomes: CONDITION ? RESULT + [ELEMENT] : RESULT.
func isFilter(loop ast.ComprehensionExpr) bool {
	if loop.LoopStep().AsCall().FunctionName() != operators.Conditional {
		return false
	}
	adding := loop.LoopStep().AsCall().Args()[1].AsCall()
	if adding.FunctionName() != operators.Add {
		return false
	}
	added := adding.Args()[1].AsList().Elements()
	return len(added) == 1 && added[0].AsIdent() == loop.IterVar()
}

// pathOf reports whether an expression only selects fields, by names that are written out.
func pathOf(node ast.Expr) (Path, bool) {
	root, fields := selections(node)
	return append(Path{root.AsIdent()}, fields...), root.Kind() == ast.IdentKind
}

// elementOf returns the indexing and the fields of an expression such as list[i].a.b, or nil.
func elementOf(node ast.Expr) (ast.CallExpr, Path) {
	root, fields := selections(node)
	if name := root.AsCall().FunctionName(); name != operators.Index && name != operators.OptIndex {
		return nil, nil
	}
	return root.AsCall(), fields
}

// selections splits an expression into the fields that it selects last, and what it selects them from.
func selections(node ast.Expr) (root ast.Expr, fields Path) {
	if node.Kind() == ast.SelectKind {
		root, fields = selections(node.AsSelect().Operand())
		return root, append(fields, node.AsSelect().FieldName())
	}
	call := node.AsCall()
	if slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) {
		if name, isName := call.Args()[1].AsLiteral().(types.String); isName {
			root, fields = selections(call.Args()[0])
			return root, append(fields, string(name))
		}
	}
	return node, nil
}
