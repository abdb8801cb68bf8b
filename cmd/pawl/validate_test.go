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
	"golang.org/x/text/encoding/unicode"
)

const greeterCRD = "../../examples/operators/bundles/greeter.v1.0.0/manifests/crd.yaml"

var rewrite = flag.Bool("rewrite", false, "write the golden files anew")

func assertGolden(t *testing.T, golden, got string) {
	t.Helper()
	if *rewrite {
		require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), got)
}

func TestExamplesAreValidWithNoKubeconfig(t *testing.T) {
	code, output := pawl(t, "validate", "-f", "../../examples")
	assert.Zero(t, code, output)
	assert.Regexp(t, `Checked: \d+ Automation, `, output)
}

func TestValidateNamesEachProblemAtItsLine(t *testing.T) {
	code, output := pawl(t, "validate", "-f", "testdata/validate/faults", "--crds", greeterCRD)
	assert.Equal(t, exitNo, code)
	assertGolden(t, "testdata/validate/faults.golden", output)
	assert.NotContains(t, output, "hunter2")

	_, output = pawl(t, "validate", "-f", "testdata/validate/faults")
	assert.Contains(t, output, "Not checked, as no CRD is given: 1 Greeting.greeter.example.com\n")
	assert.Contains(t, output, "automation.yaml:36: the fields of Greeting.greeter.example.com, whose CRD is not given")
}

func TestValidateTakesAGitOpsRepo(t *testing.T) {
	code, output := pawl(t, "validate", "-f", "testdata/validate/repo")
	assert.Zero(t, code)
	assertGolden(t, "testdata/validate/repo.golden", output)

	for _, c := range []struct{ file, old, edit, says string }{
		{"overlays/prod/patch.yaml", "1h", "1d", "overlays/prod/patch.yaml:6: spec.tokenLifeTime: "},
		{"base/cluster.yaml", "displayName", "name", "base/cluster.yaml:6: spec.name: unknown field (as "},
		{"base/cluster.yaml", "Main", "[Main", "base/cluster.yaml:6: did not find expected"},
		{"base/cluster.yaml", "{name: main}", "{}", "base/cluster.yaml:4: metadata.name: "},
		{"overlays/prod/patch.yaml", "1h", "1h\n  tokenLifeTime: 2h", `patch.yaml:7: duplicate field "tokenLifeTime"`},
	} {
		repo := t.TempDir()
		require.NoError(t, os.CopyFS(repo, os.DirFS("testdata/validate/repo")))
		content, err := os.ReadFile(filepath.Join(repo, c.file))
		require.NoError(t, err)
		edited := strings.Replace(string(content), c.old, c.edit, 1)
		require.NoError(t, os.WriteFile(filepath.Join(repo, c.file), []byte(edited), 0o600))
		code, output := pawl(t, "validate", "-f", repo)
		assert.Equal(t, exitNo, code, output)
		assert.Contains(t, output, c.says)
	}
}

func TestValidateReadsAFileHoweverItWasSaved(t *testing.T) {
	clean, err := os.ReadFile("testdata/validate/faults/matrix.yaml")
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "a.yaml")
	check := func(content string) string {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		return fmt.Sprintln(pawl(t, "validate", "-f", file))
	}
	want, windows := check(string(clean)), strings.ReplaceAll(string(clean), "\n", "\r\n")
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, content := range []string{windows, "\uFEFF" + windows, inUTF16, strings.TrimSpace(string(clean))} {
		assert.Equal(t, want, check(content))
	}
}

func TestValidateDoesNotPassWhatItHasNotRead(t *testing.T) {
	for args, says := range map[string]string{
		"":                         "name each file or folder with -f",
		"-f main.go examples":      "name each file or folder with -f",
		"-f absent.yaml":           "no such file",
		"-f testdata/catalog":      "there is no object to check",
		"-f testdata --crds typo/": "no such file",
	} {
		code, output := pawl(t, strings.Fields("validate "+args)...)
		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, output, says, args)
	}
}
