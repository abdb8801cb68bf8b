package e2e

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

// The tests use these on most lines.
type option = fixture.Option

const onGitea, onGitLab, backupSecret = fixture.OnGitea, fixture.OnGitLab, fixture.BackupSecret

var (
	noRepo, adopting, deleting               = fixture.NoRepo, fixture.Adopting, fixture.Deleting
	withSecret, withRepoName, withValuables  = fixture.WithSecret, fixture.WithRepoName, fixture.WithValuables
	secret, recordOf, vaultPath, variablesOf = fixture.Secret, fixture.RecordOf, fixture.VaultPath, fixture.VariablesOf
)

// scene is one test's corner of a stack on which Pawl runs.
type scene struct{ *fixture.Scene }

// parallel returns a scene for a test that leaves the stack and Pawl as they are.
func parallel(t *testing.T) *scene {
	t.Parallel()
	return alone(t)
}

func alone(t *testing.T) *scene {
	s := &scene{}
	s.Scene = fixture.NewScene(t, fixture.Env{
		Stack: env.Stack, Kube: env.kube, Vault: env.vault, Secrets: &env.secrets.Secrets, Eventually: s.eventually,
	})
	t.Cleanup(s.removeClusters)
	return s
}

// requireReason reads obj afresh, and returns the message of the Ready condition if that is for its present generation and has the reason.
func requireReason(t require.TestingT, s *scene, obj v1alpha1.Object, reason string) string {
	require.NoError(t, env.kube.Get(s.Ctx, client.ObjectKeyFromObject(obj), obj))
	ready := status.Ready(*obj.GetRunStatus())
	require.Equal(t, reason, ready.Reason, "%s: %s", obj.GetName(), ready.Message)
	require.Equal(t, obj.GetGeneration(), ready.ObservedGeneration)
	return ready.Message
}

// await waits until the Ready condition has the reason, and returns its message.
func (s *scene) await(obj v1alpha1.Object, reason string) string {
	s.Helper()
	return s.awaitMessage(obj, reason, "")
}

// awaitMessage also waits until the message says something.
func (s *scene) awaitMessage(obj v1alpha1.Object, reason, part string) (message string) {
	s.Helper()
	s.onEachChange(obj, func(t *assert.CollectT) {
		message = requireReason(t, s, obj, reason)
		require.Contains(t, message, part)
	})
	return message
}

func (s *scene) awaitReady(objects ...v1alpha1.Object) {
	s.Helper()
	for _, obj := range objects {
		s.await(obj, "Succeeded")
	}
}

func (s *scene) awaitGone(obj client.Object) {
	s.Helper()
	s.onEachChange(obj, func(t *assert.CollectT) {
		err := env.kube.Get(s.Ctx, client.ObjectKeyFromObject(obj), obj)
		require.True(t, apierrors.IsNotFound(err), "%+v", obj)
	})
}

func (s *scene) deleteAndWait(obj client.Object) {
	s.Helper()
	s.Delete(obj)
	s.awaitGone(obj)
}

// loseTenant makes it vanish, which a deletion would not while it has Clusters.
func (s *scene) loseTenant() {
	s.Helper()
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.Delete(tenant)
	s.await(tenant, "WaitingForClusters")
	s.Patch(tenant, `{"metadata": {"finalizers": null}}`)
	s.awaitGone(tenant)
}

// removeClusters takes the way out that the manual gives, whatever state the test left them in.
func (s *scene) removeClusters() {
	var clusters v1alpha1.ClusterList
	require.NoError(s, env.kube.List(s.Ctx, &clusters, client.MatchingLabels{"scene": s.Tenant}))
	for _, c := range clusters.Items {
		err := env.kube.Patch(s.Ctx, &c, client.RawPatch(types.MergePatchType,
			[]byte(
				`{"metadata": {"annotations": null}, "spec": {"suspend": false, "deletionPolicy": "Retain", "gitRepoTemplate": null}}`,
			)))
		require.NoError(s, errors.Join(client.IgnoreNotFound(err), client.IgnoreNotFound(env.kube.Delete(s.Ctx, &c))))
	}
	for _, c := range clusters.Items {
		s.awaitGone(&c)
	}
}

type outcome struct {
	stdout, stderr string
	code           int
}

func (s *scene) command(stdin, program string, args ...string) outcome {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Ctx, patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := env.Command(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = env.Root(), strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(s, err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (s *scene) tryPawl(args ...string) outcome {
	s.Helper()
	return s.command("", "pawl", args...)
}

// must runs a command that has to succeed, and returns its output.
func (s *scene) must(program string, args ...string) string {
	s.Helper()
	o := s.command("", program, args...)
	require.Zero(s, o.code, "%s %v\n%s%s", program, args, o.stdout, o.stderr)
	return o.stdout
}

// restartPawl replaces the shared Pawl for the rest of a test that runs alone.
func (s *scene) restartPawl(processes ...stack.PawlProcess) {
	s.Helper()
	require.NoError(s, env.Stop(stack.Pawl))
	s.Cleanup(func() {
		for _, p := range processes {
			require.NoError(s, env.Stop(p.Name()))
		}
		require.NoError(s, env.Stop(stack.Pawl))
		require.NoError(s, env.StartPawl(s.Ctx, configured(stack.PawlProcess{})))
	})
	for _, p := range processes {
		require.NoError(s, env.StartPawl(s.Ctx, configured(p)))
	}
}

// kill ends a program of the stack as `kill -9` does. It comes back when the test ends, if not before.
func (s *scene) kill(name string) {
	s.Helper()
	require.NoError(s, env.Kill(name))
	s.Cleanup(s.revive)
}

func (s *scene) revive() {
	s.Helper()
	require.NoError(s, env.Up(s.Ctx))
	if !env.Running(stack.Pawl) {
		require.NoError(s, env.StartPawl(s.Ctx, configured(stack.PawlProcess{})))
	}
}
