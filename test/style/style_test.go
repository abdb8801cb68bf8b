// Package style checks the rules of the code that no linter has.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

// inspect visits each node of the Go files below a folder, but for generated files.
func inspect(t *testing.T, folder string, visit func(at token.Position, node ast.Node)) {
	files := token.NewFileSet()
	err := filepath.WalkDir(filepath.Join(root, folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasPrefix(entry.Name(), "zz_") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(files.Position(node.Pos()), node)
		}
		return nil
	})
	require.NoError(t, err)
}

// The first part of an if may declare variables, or assign an error that its condition then checks.
func TestNoIfAssignsOnTheSide(t *testing.T) {
	inspect(t, ".", func(at token.Position, node ast.Node) {
		statement, isIf := node.(*ast.IfStmt)
		if !isIf || statement.Init == nil {
			return
		}
		assignment, assigns := statement.Init.(*ast.AssignStmt)
		if assigns && (assignment.Tok == token.DEFINE || checksAssignedError(assignment, statement.Cond)) {
			return
		}
		t.Errorf("%s: move the first part of the if to a line of its own", at)
	})
}

func checksAssignedError(assignment *ast.AssignStmt, condition ast.Expr) bool {
	isErr := func(node ast.Node) bool {
		name, ok := node.(*ast.Ident)
		return ok && name.Name == "err"
	}
	return isErr(assignment.Lhs[len(assignment.Lhs)-1]) &&
		slices.ContainsFunc(slices.Collect(ast.Preorder(condition)), isErr)
}

func TestEngineNamesNoKind(t *testing.T) {
	crds, err := filepath.Glob(root + "/deploy/chart/files/crds/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, crds)
	kinds := []string{"TenantReplication", "Resolution", "TheResolution", "TheTenantTemplate", "BridgeKinds"}
	for _, file := range crds {
		crd, err := os.ReadFile(file)
		require.NoError(t, err)
		kinds = append(kinds, string(regexp.MustCompile(`(?m)^    kind: (\w+)`).FindSubmatch(crd)[1]))
	}
	for _, folder := range []string{
		"trigger", "workflows/engine", "activities/engine/lifecycle", "activities/engine/preview",
		"activities/clients/kube", "internal/core/step", "internal/core/run", "internal/core/kind",
	} {
		inspect(t, folder, func(at token.Position, node ast.Node) {
			selector, ok := node.(*ast.SelectorExpr)
			if !ok || filepath.Dir(at.Filename) != filepath.Join(root, folder) ||
				strings.HasSuffix(at.Filename, "_test.go") {
				return
			}
			if from, ok := selector.X.(*ast.Ident); ok && (from.Name == "object" || from.Name == "v1alpha1") {
				assert.NotContains(t, kinds, selector.Sel.Name, at.String())
			}
		})
	}
}

func TestLayersHaveFewFolders(t *testing.T) {
	for _, layer := range []string{"internal", "activities"} {
		folders, err := os.ReadDir(filepath.Join(root, layer))
		require.NoError(t, err)
		assert.LessOrEqual(t, len(folders), 12, layer)
	}
}
