package expr

import (
	"net/url"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

const urlEncodeName = "urlEncode"

// URLEncode escapes a text for any part of a URL, the password included.
func URLEncode(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func urlEncodeFunction() cel.EnvOption {
	encode := func(value ref.Val) ref.Val { return types.String(URLEncode(string(value.(types.String)))) }
	return cel.Function(urlEncodeName,
		cel.Overload("urlEncode_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(encode)))
}

// isEncodedPath reports whether an expression is nothing but urlEncode of a path.
func isEncodedPath(node ast.Expr) bool {
	if node.Kind() != ast.CallKind || node.AsCall().FunctionName() != urlEncodeName {
		return false
	}
	_, isPath := pathOf(node.AsCall().Args()[0])
	return isPath
}
