package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/test/converttest"
	"pawl.dev/pawl/test/upstream"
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

func TestImportOfEachOperatorsOwnSamples(t *testing.T) {
	// Capsule's samples use its webhooks, and one of trust-manager's is from a proposal.
	lossy := []string{"green.yaml", "solar.yaml", "wind.yaml", "gtr-sa-owner.yaml", "design-2.yaml"}
	for _, origin := range convert.Origins {
		folder := upstream.Path(t, origin.Name+"/samples")
		files, err := os.ReadDir(folder)
		require.NoError(t, err)
		for _, file := range files {
			want := 0
			if slices.Contains(lossy, file.Name()) {
				want = exitNo
			} else if file.Name() == "owner-alice.yaml" {
				want = exitNotFound
			}
			_, stderr, code := runImport(t, "-f", filepath.Join(folder, file.Name()))
			assert.Equal(t, want, code, "%s\n%s", file.Name(), stderr)
			assert.NotContains(t, stderr, "Pawl has no such")
		}
	}
}

func TestImportOfAGitOpsRepo(t *testing.T) {
	repo := t.TempDir()
	overlay := func(host string) *fstest.MapFile {
		return &fstest.MapFile{
			Data: []byte(`{resources: [../../base], namespace: matrix, patches: [{target: {kind: Synapse},
			patch: "- {op: replace, path: /spec/homeserver/values/serverName, value: ` + host + `}"}]}`),
		}
	}
	const synapse = "{apiVersion: synapse.opdev.io/v1alpha1, kind: Synapse, metadata: {name: chat}, " +
		"spec: {homeserver: {values: {serverName: base.example.com, reportStats: false}}}}"
	require.NoError(t, os.CopyFS(repo, fstest.MapFS{
		"apps/base/kustomization.yaml":             {Data: []byte("resources: [chat.yaml]")},
		"apps/base/chat.yaml":                      {Data: []byte(synapse)},
		"apps/overlays/prod/kustomization.yaml":    overlay("prod.example.com"),
		"apps/overlays/staging/kustomization.yaml": overlay("staging.example.com"),
		"apps/overlays/prod/values.yaml":           {Data: []byte("replicas: 2")},
		"chart/Chart.yaml":                         {Data: []byte("name: chat")},
		"chart/templates/chat.yaml": {
			Data: []byte(strings.Replace(synapse, "chat", `"{{ .Release.Name }}"`, 1)),
		},
	}))
	t.Chdir(repo)
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"-f apps/overlays/prod", "namespace: matrix(?s:.*)serverName: prod.example.com", 0},
		{"-f apps/overlays/prod -f apps/base", "Converted: 1. Not carried over: 0", 0},
		{"-f apps", "in apps/overlays/prod and in apps/overlays/staging: name only one", exitProblems},
		{"-f apps/base -f chart", "kind: Synapse(?s:.*)chat.yaml\n  not carried over: it is a Helm template", exitNo},
		{"-f chart", "Converted: 0. Not carried over: 1", exitNo},
		{"-f chart capsule", "nothing to import", exitNotFound},
	} {
		stdout, stderr, code := runImport(t, strings.Fields(c.args)...)
		assert.Equal(t, c.code, code, c.args)
		assert.Regexp(t, c.says, stdout+stderr, c.args)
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
