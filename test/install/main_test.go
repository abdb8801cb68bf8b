// Package install tests the ways of installing Pawl: the chart with the real Helm on the real API server, the archives and the Compose file.
//
// A cluster has room for one Pawl, so the tests that install it take turns.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/test/stack"
)

const (
	namespace = "pawl-system"
	// patience only bounds how long a failing test takes.
	patience = 3 * time.Minute
	// Each glance starts a kubectl, which takes the processor from what it waits for.
	glance = time.Second
)

var env struct {
	*stack.Stack
	kube client.Client
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if err := stack.WithTemporary("install", func(s *stack.Stack) error { return runOn(s, m) }); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runOn(s *stack.Stack, m *testing.M) (err error) {
	env.Stack = s
	ctx := context.Background()
	if err := env.Up(ctx); err != nil {
		return err
	}
	if env.kube, err = env.KubeClient(); err != nil {
		return err
	}
	err = env.Apply(
		ctx,
		`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pawl-system", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`,
	)
	if err = errors.Join(err, env.StoreExampleInputs(ctx)); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("a test failed")
	}
	return errors.Join(err, env.MissingRights())
}

// try runs one of the stack's programs in the checkout, and returns all that it printed.
func try(t *testing.T, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*patience)
	defer cancel()
	cmd := env.Command(ctx, program, args...)
	cmd.Dir, cmd.Stdin = env.Root(), strings.NewReader(stdin)
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func must(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	printed, err := try(t, stdin, program, args...)
	require.NoError(t, err, "%s %v\n%s", program, args, printed)
	return printed
}

// keepRunning starts a program that the end of the test kills.
func keepRunning(t *testing.T, cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stack.DieWithParent(cmd.SysProcAttr)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

func kubectl(t *testing.T, line string) string {
	t.Helper()
	return must(t, "", "kubectl", strings.Fields(line)...)
}

func apply(t *testing.T, manifests string) {
	t.Helper()
	require.NoError(t, env.Apply(t.Context(), "---\n"+manifests))
}

// await waits until `kubectl get` prints something that holds the text.
func await(t *testing.T, what, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		printed, err := try(t, "", "kubectl", append([]string{"get"}, strings.Fields(what)...)...)
		require.NoError(c, err, printed)
		require.Contains(c, printed, text)
	}, patience, glance)
}

// awaitReason waits for the Ready condition of an object, as in "cluster/c-prod", to begin with a reason and message.
func awaitReason(t *testing.T, object, text string) {
	t.Helper()
	await(t, object+` -o=jsonpath={range.status.conditions[?(@.type=="Ready")]}{.reason}:{.message}{end}`, text)
}

func awaitReady(t *testing.T, objects ...string) {
	t.Helper()
	for _, object := range objects {
		if _, err := try(
			t,
			"",
			"kubectl",
			strings.Fields("wait --for=condition=Ready --timeout="+patience.String()+" "+object)...); err != nil {
			require.FailNow(t, "not Ready", kubectl(t, "get -o=yaml "+object))
		}
	}
}

// remove deletes objects one after another, and waits for their teardowns.
func remove(t *testing.T, objects ...string) {
	t.Helper()
	for _, object := range objects {
		kubectl(t, "delete --timeout="+patience.String()+" "+object)
	}
}
