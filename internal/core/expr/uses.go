package expr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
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
	// Place is where the expression stands, as in an Error.
	Place string
	// Bare is set if the expression is nothing but the path, and Lone if it is its whole string.
	Bare, Lone bool
	InKey      bool
	// Encoded is set if the expression is nothing but urlEncode of the path.
	Encoded bool
}

// Uses returns what the expressions of a value read. The value must have passed Compile.
func (e *Env) Uses(value any) []Use { return e.usesAt("", value) }

func (e *Env) usesAt(place string, value any) (uses []Use) {
	switch value := value.(type) {
	case string:
		place = strings.TrimPrefix(place, ".")
		literals, sources, _ := split(value)
		for _, source := range sources {
			parsed, _ := e.cel.Parse(source)
			root := ast.NavigateAST(parsed.NativeRep())
			_, bare := pathOf(root)
			for _, path := range e.pathsIn(root, nil) {
				uses = append(uses, Use{
					Path: path, Place: place, Bare: bare, Lone: isLone(literals), Encoded: isEncodedPath(root),
				})
			}
		}
	case []any:
		for i, item := range value {
			uses = append(uses, e.usesAt(fmt.Sprintf("%s[%d]", place, i), item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, use := range e.usesAt(place, key) {
				use.InKey = true
				uses = append(uses, use)
			}
			uses = append(uses, e.usesAt(place+"."+key, value[key])...)
		}
	}
	return uses
}

// pathsIn returns the longest paths in a navigable expression. hidden lists the variables of the enclosing loops.
func (e *Env) pathsIn(node ast.Expr, hidden []string) (paths []Path) {
	if path, ok := pathOf(node); ok {
		// A leading dot reaches past a loop's variable.
		name, outermost := strings.CutPrefix(path[0], ".")
		path[0] = name
		if slices.Contains(e.variables, name) && (outermost || !slices.Contains(hidden, name)) {
			return []Path{path}
		}
		return nil
	}
	var children []ast.Expr
	switch node.Kind() {
	case ast.CallKind:
		children = slices.Clone(node.AsCall().Args())
		if node.AsCall().IsMemberFunction() {
			children = append(children, node.AsCall().Target())
		}
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		paths = slices.Concat(e.pathsIn(loop.IterRange(), hidden), e.pathsIn(loop.AccuInit(), hidden))
		hidden = append(slices.Clone(hidden), loop.AccuVar())
		paths = append(paths, e.pathsIn(loop.Result(), hidden)...)
		hidden, children = append(hidden, loop.IterVar()), []ast.Expr{loop.LoopCondition(), loop.LoopStep()}
	default:
		for _, child := range node.(ast.NavigableExpr).Children() {
			children = append(children, child)
		}
	}
	for _, child := range children {
		paths = append(paths, e.pathsIn(child, hidden)...)
	}
	return paths
}

// pathOf reports whether an expression only selects fields, by names that are written out.
func pathOf(node ast.Expr) (Path, bool) {
	switch node.Kind() {
	case ast.IdentKind:
		return Path{node.AsIdent()}, true
	case ast.SelectKind:
		path, ok := pathOf(node.AsSelect().Operand())
		return append(path, node.AsSelect().FieldName()), ok
	case ast.CallKind:
		call := node.AsCall()
		selections := []string{operators.Index, operators.OptIndex, operators.OptSelect}
		if !slices.Contains(selections, call.FunctionName()) || call.Args()[1].Kind() != ast.LiteralKind {
			return nil, false
		}
		name, isName := call.Args()[1].AsLiteral().(types.String)
		path, ok := pathOf(call.Args()[0])
		return append(path, string(name)), ok && isName
	}
	return nil, false
}
