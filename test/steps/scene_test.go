package steps

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/worker"
	"pawl.dev/pawl/workflows"
)

const (
	namespace                       = fixture.SystemNamespace
	onGitea, onGitLab, backupSecret = fixture.OnGitea, fixture.OnGitLab, fixture.BackupSecret

	// patience only bounds how long a failing test takes. No test measures time with it.
	patience = 2 * time.Minute
	glance   = 100 * time.Millisecond
)

// The tests use these on most lines.
var (
	noRepo, adopting, deleting = fixture.NoRepo, fixture.Adopting, fixture.Deleting
	secret, vaultPath          = fixture.Secret, fixture.VaultPath
)

// scene is one test's corner of the stack, and the steps that it runs there.
type scene struct {
	*fixture.Scene
	owner      *v1alpha1.Tenant
	activities workflows.Activities
}

func parallel(t *testing.T) *scene {
	t.Parallel()
	return alone(t)
}

// alone returns a scene for a test that sets an environment variable.
func alone(t *testing.T) *scene {
	s := &scene{activities: env.activities}
	s.Scene = fixture.NewScene(t, fixture.Env{
		Stack: env.Stack, Kube: env.kube, Vault: env.vault, Secrets: &env.secrets, Eventually: s.eventually,
	})
	s.owner = &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	t.Cleanup(s.retire)
	return s
}

// retire checks that the manual's way out works, whatever state the test has left its Clusters and Tenant in.
func (s *scene) retire() {
	if s.Failed() {
		return
	}
	s.activities = env.activities
	var clusters v1alpha1.ClusterList
	require.NoError(s, env.kube.List(s.Ctx, &clusters, client.MatchingLabels{"scene": s.Tenant}))
	var left []v1alpha1.Object
	for _, c := range clusters.Items {
		left = append(left, &c)
	}
	if s.Exists(s.owner) {
		left = append(left, s.owner)
	}
	for _, obj := range left {
		s.Patch(obj, `{"metadata": {"annotations": null},
			"spec": {"suspend": false, "deletionPolicy": "Retain", "gitRepoTemplate": null}}`)
		s.deleteAndWait(obj)
	}
}

// reconfigure does for this test alone what a restart of the worker with other settings would do.
func (s *scene) reconfigure(change func(*settings.Settings)) {
	chosen := workerSettings()
	change(&chosen)
	var err error
	s.activities, err = worker.NewActivities(env.asWorker, chosen)
	require.NoError(s, err)
}

func (s *scene) eventually(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, patience, glance)
}

func (s *scene) createWith(obj client.Object, spec string) {
	s.Helper()
	s.DecodeSpec(obj, spec)
	s.Create(obj)
}

func (s *scene) kubectl(args ...string) string {
	s.Helper()
	output, err := env.Command(s.Ctx, "kubectl", args...).CombinedOutput()
	require.NoError(s, err, "%s", output)
	return string(output)
}

func (s *scene) ref(obj client.Object) object.Ref {
	kind, err := env.kube.GroupVersionKindFor(obj)
	require.NoError(s, err)
	return object.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func id(c *v1alpha1.Cluster) string { return "cluster/" + c.Name }

// await reconciles an object until its Ready condition has the reason, and returns the message. It also fills obj.
func (s *scene) await(obj v1alpha1.Object, reason string) string {
	s.Helper()
	s.reconcile(obj, func(o run.Outcome) bool { return o.Reason == reason })
	require.True(s, s.Exists(obj))
	ready := status.Ready(*obj.GetRunStatus())
	require.Equal(s, reason, ready.Reason, "%s: %s", obj.GetName(), ready.Message)
	require.Equal(s, obj.GetGeneration(), ready.ObservedGeneration)
	return ready.Message
}

func (s *scene) awaitMessage(obj v1alpha1.Object, reason, part string) {
	s.Helper()
	require.Contains(s, s.await(obj, reason), part)
}

func (s *scene) awaitReady(objects ...v1alpha1.Object) {
	s.Helper()
	for _, obj := range objects {
		s.await(obj, run.ReasonSucceeded)
	}
}

func (s *scene) deleteAndWait(obj v1alpha1.Object) {
	s.Helper()
	s.Delete(obj)
	outcome := s.reconcile(obj, func(run.Outcome) bool { return false })
	require.False(s, s.Exists(obj), "%+v", outcome)
}
