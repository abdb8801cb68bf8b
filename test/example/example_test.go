// Package example adds the kind in testdata to a copy of the checkout, as docs/development.md says, and runs it.
package example

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/stack"
)

const greeting = `
apiVersion: pawl.dev/v1alpha1
kind: Greeting
metadata: {name: hello, namespace: default}
spec: {from: person}`

func person(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: person, namespace: default}\ndata: {name: " + name + "}"
}

func TestNewKindIsFourFilesAndThreeRegistrations(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a second pawl")
	}
	t.Chdir(copyCheckout(t)) // The stack takes its chart and its binary from there.
	addGreeting(t)
	run(t, exec.CommandContext(t.Context(), "make", "generate"))
	run(t, exec.CommandContext(t.Context(), "make", "build"))

	require.NoError(t, stack.WithTemporary("example", func(s *stack.Stack) error {
		if !t.Run("under the rights of its group", func(t *testing.T) { useGreeting(t, s) }) {
			return errors.New("the Greeting does not work")
		}
		return s.MissingRights()
	}))
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v\n%s", cmd.Args, printed)
	return string(printed)
}

// copyCheckout takes uncommitted work along. The copy shares the programs that the checkout has installed.
func copyCheckout(t *testing.T) string {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	copied := t.TempDir()
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "bin" && name != "dist" {
			run(t, exec.CommandContext(t.Context(), "cp", "-R", filepath.Join(root, name), copied))
		}
	}
	require.NoError(t, os.Symlink(filepath.Join(root, ".local"), filepath.Join(copied, ".local")))
	return copied
}

func addGreeting(t *testing.T) {
	const example = "test/example/testdata"
	require.NoError(t, os.CopyFS(".", os.DirFS(example)), "it overwrites no file")
	encoded, err := os.ReadFile(example + "/lines.yaml")
	require.NoError(t, err)
	var edits []struct {
		File, After string
		Add         []string
	}
	require.NoError(t, yaml.UnmarshalStrict(encoded, &edits))
	for _, edit := range edits {
		content, err := os.ReadFile(edit.File)
		require.NoError(t, err)
		lines := strings.Split(string(content), "\n")
		at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, edit.After) })
		require.NotEqual(t, -1, at, "%s has no line with %s", edit.File, edit.After)
		indent := strings.TrimSuffix(lines[at], strings.TrimLeft(lines[at], " \t"))
		for _, line := range edit.Add {
			lines[at] += "\n" + indent + line
		}
		require.NoError(t, os.WriteFile(edit.File, []byte(strings.Join(lines, "\n")), 0o644))
	}
}

func useGreeting(t *testing.T, s *stack.Stack) {
	ctx := t.Context()
	s.Groups = group.Set{group.Trust}
	require.NoError(t, s.Up(ctx))
	require.NoError(t, s.InstallPawl(ctx))
	require.NoError(t, s.StartPawl(ctx, stack.PawlProcess{Command: "trigger"}))
	require.NoError(t, s.StartPawl(ctx, stack.PawlProcess{Command: "worker"}))
	kubectl := func(line string) string { return run(t, s.Command(ctx, "kubectl", strings.Fields(line)...)) }
	await := func(what, text string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			printed, _ := s.Command(ctx, "kubectl", "get", "-n=default", "-o=json", what).CombinedOutput()
			assert.Contains(c, string(printed), text)
		}, 3*time.Minute, time.Second)
	}

	require.NoError(t, s.Apply(ctx, person("Ada")+"\n---"+greeting))
	kubectl("wait -n=default --for=condition=Ready --timeout=3m greeting/hello")
	await("configmap/hello", "Hello, Ada")

	plan := s.Command(ctx, stack.Pawl, "plan", "-f", "-")
	plan.Stdin = strings.NewReader(person("Grace"))
	planned, _ := plan.CombinedOutput() // A plan with changes has an exit code of its own.
	assert.Contains(t, string(planned), "Greeting default/hello, because it reads ConfigMap default/person")
	assert.Contains(t, string(planned), "~ update ConfigMap default/hello")
	await("configmap/hello", "Hello, Ada")

	require.NoError(t, s.Apply(ctx, person("Grace")))
	await("configmap/hello", "Hello, Grace")
	await("greeting/hello", "ConfigMap default/person was created or changed")

	kubectl("delete -n=default configmap/hello")
	await("configmap/hello", "Hello, Grace")

	kubectl("delete -n=default --timeout=3m greeting/hello")
	assert.Empty(t, kubectl("get -n=default --ignore-not-found configmap/hello"))
}
