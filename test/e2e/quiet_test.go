package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestRestartStartsNothingAndWritesNothing(t *testing.T) {
	s := alone(t)
	gitProxy, viaProxy := s.GiteaProxy()
	vaultProxy := faults.NewProxy(t, env.VaultURL())
	pawl := stack.PawlProcess{Env: []string{"VAULT_ADDR=" + vaultProxy.URL}}
	s.restartPawl(pawl)

	ready, stalled := s.Cluster("ready", viaProxy), s.Cluster("stalled", withSecret("absent"))
	suspended := s.Cluster("suspended", func(c *v1alpha1.Cluster) { c.Spec.Suspend = true })
	cancelled := s.Cluster("cancelled", noRepo)
	protected := s.Cluster("protected", noRepo,
		func(c *v1alpha1.Cluster) { c.Annotations = map[string]string{"pawl.dev/protected-delete": "true"} })
	s.awaitReady(ready, cancelled, protected)
	s.must("pawl", "cancel", id(cancelled))
	s.Delete(protected)
	s.await(protected, "DeletionProtected")
	s.await(stalled, "SecretNotFound")
	s.await(suspended, "Suspended")
	// Kubernetes labels a token's Secret when the token is used, which is no change to Pawl.
	s.must("kubectl", "--token="+s.RequireTokenInVault(ready, 1), "get", id(ready))
	s.letTriggerCatchUp()

	observe := func() []any {
		// A worker asks how long its token lasts.
		inVault := slices.DeleteFunc(vaultProxy.Requests(),
			func(request string) bool { return strings.HasSuffix(request, "/lookup-self") })
		seen := []any{s.writesByPawl(s.Tenant), gitProxy.Requests(), inVault}
		for _, c := range []*v1alpha1.Cluster{ready, stalled, suspended, cancelled, protected} {
			seen = append(seen, s.latestRun(id(c)).GetExecution().GetRunId())
		}
		return seen
	}
	before := observe()
	s.restartPawl(pawl)
	s.letTriggerCatchUp()
	assert.Equal(t, before, observe())
	_, metrics := s.get(env.PawlURL(pawl) + "/metrics")
	assert.Contains(t, metrics, `pawl_wakes_total{kind="TenantReplication"} 2`+"\n", "only the test's own two replays")
	assert.NotContains(t, metrics, `pawl_wakes_total{kind="Cluster"}`)
}

func TestChangesWhilePawlIsDownAreFound(t *testing.T) {
	s := alone(t)
	edited, damaged, deleted := s.Cluster("edited"), s.Cluster("damaged", noRepo), s.Cluster("deleted", deleting)
	for _, c := range []*v1alpha1.Cluster{edited, damaged, deleted} {
		s.settle(c)
	}
	s.kill(stack.Pawl)
	s.Patch(edited, `{"spec": {"displayName": "edited"}}`)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "pawl:cluster:" + damaged.Name}}
	s.Delete(role)
	s.Delete(deleted)

	s.revive()
	s.awaitReady(edited)
	assert.Equal(t, "edited", s.Repo(edited.Name).Description)
	s.eventually(func(t *assert.CollectT) { require.True(t, s.Exists(role)) })
	s.awaitGone(deleted)
}

func TestDriftInKubernetesIsRepaired(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", noRepo)
	s.settle(c)
	name := metav1.ObjectMeta{Name: "pawl:cluster:" + c.Name}
	role, binding := &rbacv1.ClusterRole{ObjectMeta: name}, &rbacv1.ClusterRoleBinding{ObjectMeta: name}
	require.True(t, s.Exists(role))
	rules := role.DeepCopy().Rules

	s.Patch(
		role,
		`{"metadata": {"labels": {"team": "theirs"}}, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}`,
	)
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Exists(role))
		require.Equal(t, rules, role.Rules)
	})
	assert.Equal(t, "theirs", role.Labels["team"])

	s.settle(c)
	s.Patch(binding, `{"subjects": [{"kind": "User", "name": "stranger"}]}`)
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Exists(binding))
		require.Equal(t, c.Name, binding.Subjects[0].Name)
	})

	// Deleting the token's Secret is how a token is replaced.
	s.settle(c)
	old := s.RequireTokenInVault(c, 1)
	s.Delete(secret(c.Name))
	s.eventually(func(t *assert.CollectT) {
		require.Equal(t, 2, s.Stored(vaultPath(c, "steward")).VersionMetadata.Version)
	})
	assert.NotEqual(t, old, s.RequireTokenInVault(c, 2))
}

func TestOnlyInputsStartARun(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", noRepo)
	s.awaitReady(c)
	s.letTriggerCatchUp()
	last := s.settle(c)

	s.Patch(c, `{"metadata": {"labels": {"a": "b"}, "annotations": {"note": "c"}}}`)
	s.Patch(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}, `{"spec": {"displayName": "renamed"}}`)
	s.letTriggerCatchUp()
	assert.Equal(t, last, s.settle(c))
}

func TestEditsAreCoalesced(t *testing.T) {
	s := alone(t)
	c := s.Cluster("c")
	first := s.settle(c)
	// With no worker, every edit reaches one run that has not begun.
	s.restartPawl(stack.PawlProcess{Command: "trigger"})
	for i := range 5 {
		s.Patch(c, `{"spec": {"displayName": "edit %d"}}`, i)
		s.awaitSignal(id(c), fmt.Sprintf("(generation %d)", c.Generation))
	}
	assert.Contains(t, s.must("pawl", "describe", id(c)), "no worker answers")
	s.restartPawl(stack.PawlProcess{Command: "worker"})

	assert.NotEqual(t, first, s.settle(c))
	assert.Equal(t, 1, s.describe(id(c)).Run.Passes)
	assert.Equal(t, "edit 4", s.Repo(c.Name).Description)
}

func TestSuspendStopsWorkAndTeardown(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", deleting, func(c *v1alpha1.Cluster) { c.Spec.Suspend = true })
	s.await(c, "Suspended")
	s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	assert.Nil(t, s.Repo(c.Name))
	s.requireNothingInKubernetes(c)

	s.Patch(c, `{"spec": {"suspend": false}}`)
	s.awaitReady(c)
	s.Patch(c, `{"spec": {"suspend": true}}`)
	s.Delete(c)
	assert.True(t, strings.HasPrefix(s.await(c, "Suspended"), "The teardown is held back"))
	s.requireIntact(c)

	s.Patch(c, `{"spec": {"suspend": false}}`)
	s.awaitGone(c)
	assert.Nil(t, s.Repo(c.Name))
}
