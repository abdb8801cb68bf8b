package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	// patience only bounds how long a failing test takes. No test measures time with it.
	// The longest wait spans seven starts of Synapse, each of which can take 20 seconds on a busy machine.
	patience = 5 * time.Minute
	glance   = 100 * time.Millisecond
)

var (
	longestWait = flag.Duration("patience", patience, "how long a test waits for a condition before it fails")
	scenes      atomic.Int32
)

// scene is one test's corner of the stack: a Tenant, and names that no other test uses.
type scene struct {
	*testing.T
	ctx    context.Context
	id     int32
	tenant string
}

// parallel returns a scene for a test that leaves the stack and Pawl as they are.
func parallel(t *testing.T) *scene {
	t.Parallel()
	return alone(t)
}

func alone(t *testing.T) *scene {
	s := &scene{T: t, ctx: context.WithoutCancel(t.Context()), id: scenes.Add(1)}
	s.tenant = s.name("t")
	s.create(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.tenant}})
	t.Cleanup(s.removeClusters)
	return s
}

func (s *scene) name(stem string) string { return fmt.Sprintf("%s%d", stem, s.id) }

func (s *scene) create(obj client.Object) {
	s.Helper()
	require.NoError(s, env.kube.Create(s.ctx, obj))
}

func (s *scene) delete(obj client.Object) {
	s.Helper()
	require.NoError(s, env.kube.Delete(s.ctx, obj))
}

func (s *scene) patch(obj client.Object, patch string, args ...any) {
	s.Helper()
	require.NoError(s,
		env.kube.Patch(s.ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...))))
}

// exists also fills obj.
func (s *scene) exists(obj client.Object) bool {
	s.Helper()
	err := env.kube.Get(s.ctx, client.ObjectKeyFromObject(obj), obj)
	if !apierrors.IsNotFound(err) {
		require.NoError(s, err)
	}
	return err == nil
}

type option func(*v1alpha1.Cluster)

// cluster creates a Cluster with a repo of its own name in Gitea.
func (s *scene) cluster(stem string, options ...option) *v1alpha1.Cluster {
	s.Helper()
	c := s.draft(stem, options...)
	s.create(c)
	return c
}

func (s *scene) draft(stem string, options ...option) *v1alpha1.Cluster {
	c := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: s.name(stem), Labels: map[string]string{"scene": s.tenant}},
		Spec: v1alpha1.ClusterSpec{
			TenantRef: v1alpha1.TenantReference{Name: s.tenant},
			ClusterSettings: v1alpha1.ClusterSettings{GitRepoTemplate: &v1alpha1.GitRepoTemplate{
				APISecretRef: &v1alpha1.NamespacedReference{
					Name: stack.GiteaSecret,
				},
				Path:     stack.GiteaOrg,
				RepoName: s.name(stem),
			}},
		},
	}
	for _, apply := range options {
		apply(c)
	}
	return c
}

func noRepo(c *v1alpha1.Cluster)   { c.Spec.GitRepoTemplate = nil }
func adopting(c *v1alpha1.Cluster) { c.Spec.CreationPolicy = v1alpha1.CreationPolicyAdopt }
func deleting(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete }

func withSecret(name string) option {
	return func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.APISecretRef.Name = name }
}

func withRepoName(name string) option {
	return func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.RepoName = name }
}

func secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// credentials creates an API Secret for Gitea, with some keys changed. An empty value leaves the key out.
func (s *scene) credentials(stem string, changes map[string]string) string {
	s.Helper()
	created := secret(s.name(stem + "-api"))
	created.StringData = map[string]string{"type": "gitea", "endpoint": env.GiteaURL(), "token": env.GiteaToken()}
	for key, value := range changes {
		created.StringData[key] = value
		if value == "" {
			delete(created.StringData, key)
		}
	}
	s.create(created)
	return created.Name
}

// giteaProxy returns a proxy in front of Gitea, and the option that sends a Cluster's calls through it.
func (s *scene) giteaProxy() (*faults.Proxy, option) {
	proxy := faults.NewProxy(s, env.GiteaURL())
	return proxy, withSecret(s.credentials("proxy", map[string]string{"endpoint": proxy.URL}))
}

func (s *scene) eventually(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, *longestWait, glance)
}

// requireReason reads obj afresh, and returns the message of the Ready condition if that is for its present generation and has the reason.
func requireReason(t require.TestingT, s *scene, obj v1alpha1.Object, reason string) string {
	require.NoError(t, env.kube.Get(s.ctx, client.ObjectKeyFromObject(obj), obj))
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
	s.eventually(func(t *assert.CollectT) {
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
	s.eventually(func(t *assert.CollectT) {
		err := env.kube.Get(s.ctx, client.ObjectKeyFromObject(obj), obj)
		require.True(t, apierrors.IsNotFound(err), "%+v", obj)
	})
}

func (s *scene) deleteAndWait(obj client.Object) {
	s.Helper()
	s.delete(obj)
	s.awaitGone(obj)
}

// loseTenant makes it vanish, which a deletion would not while it has Clusters.
func (s *scene) loseTenant() {
	s.Helper()
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.tenant}}
	s.delete(tenant)
	s.await(tenant, "WaitingForClusters")
	s.patch(tenant, `{"metadata": {"finalizers": null}}`)
	s.awaitGone(tenant)
}

// removeClusters takes the way out that the manual gives, whatever state the test left them in.
func (s *scene) removeClusters() {
	var clusters v1alpha1.ClusterList
	require.NoError(s, env.kube.List(s.ctx, &clusters, client.MatchingLabels{"scene": s.tenant}))
	for _, c := range clusters.Items {
		err := env.kube.Patch(s.ctx, &c, client.RawPatch(types.MergePatchType,
			[]byte(
				`{"metadata": {"annotations": null}, "spec": {"suspend": false, "deletionPolicy": "Retain", "gitRepoTemplate": null}}`,
			)))
		require.NoError(s, errors.Join(client.IgnoreNotFound(err), client.IgnoreNotFound(env.kube.Delete(s.ctx, &c))))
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
	ctx, cancel := context.WithTimeout(s.ctx, patience)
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
		require.NoError(s, env.StartPawl(s.ctx, configured(stack.PawlProcess{})))
	})
	for _, p := range processes {
		require.NoError(s, env.StartPawl(s.ctx, configured(p)))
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
	require.NoError(s, env.Up(s.ctx))
	if !env.Running(stack.Pawl) {
		require.NoError(s, env.StartPawl(s.ctx, configured(stack.PawlProcess{})))
	}
}
