package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/test/converttest"
)

const oldSamples = "../../test/converttest/samples"

var rewriteImports = flag.Bool("rewrite-imports", false, "write the golden files of pawl import anew")

func runImport(t *testing.T, args ...string) (stdout, stderr string, code int) {
	var out, problems strings.Builder
	code = execute(t.Context(), append([]string{"pawl", "import"}, args...), &out, &problems)
	return out.String(), problems.String(), code
}

func TestImportOfEachOperator(t *testing.T) {
	for _, origin := range convert.Origins {
		stdout, stderr, code := runImport(t, "-v", "-f", filepath.Join(oldSamples, origin.Name+".yaml"))
		got, golden := fmt.Sprintf(
			"%s\n%sexit %d\n",
			stdout,
			stderr,
			code,
		), filepath.Join("testdata", "import", origin.Name+".golden")
		if *rewriteImports {
			require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
		}
		want, err := os.ReadFile(golden)
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
		assert.NotContains(t, got, converttest.Secret)
	}
}

func TestImportExitCodes(t *testing.T) {
	folder := t.TempDir()
	const cluster = "{apiVersion: syn.tools/v1alpha1, kind: Cluster, metadata: {name: c%s}, spec: {tenantRef: {name: t}}}"
	for name, content := range map[string]string{
		"kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
		"a.yaml":             fmt.Sprintf(cluster, ""), "twin.txt": fmt.Sprintf(cluster, ", namespace: b"), "broken.txt": "kind: [",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"-f DIR", "Passed over, as other kinds: Kustomization.kustomize.config.k8s.io.", 0},
		{"-f DIR -o json", `"kind": "List"`, 0},
		{"-f DIR -n lieutenant", "--system-namespace=lieutenant", exitNo},
		{"-f DIR -n lieutenant --system-namespace lieutenant", "Converted: 1. Not carried over: 0.", 0},
		{"-f DIR -f DIR/twin.txt", "refused: it collides with cluster.syn.tools/b/c", exitProblems},
		{"-f DIR -f DIR/twin.txt --except cluster.syn.tools/b/c", "Converted: 1.", 0},
		{"-f DIR --except c", "not among the objects", exitUsage},
		{"-f DIR/broken.txt", "broken.txt: document 1", exitUsage},
		{"-f DIR capsule", "nothing to import from capsule", exitNotFound},
		{"DIR", "Name a file with -f", exitUsage},
	} {
		stdout, stderr, code := runImport(t, strings.Fields(strings.ReplaceAll(c.args, "DIR", folder))...)
		assert.Equal(t, c.code, code, c.args)
		assert.Contains(t, stdout+stderr, c.says, c.args)
		assert.Equal(t, code <= exitNo, stdout != "", c.args)
	}
}
