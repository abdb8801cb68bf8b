package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// clusterWithSecrets returns a Ready Cluster that adopts its folder, the paths of the secrets in its folder, and that of a neighbour's.
func (s *scene) clusterWithSecrets(options ...option) (c *v1alpha1.Cluster, inside []string, neighbour string) {
	c = s.Cluster("c", append(options, adopting)...)
	s.settle(c)
	others := []string{vaultPath(c, "backup"), vaultPath(c, "keycloak/deep/a b?c#d%2F")}
	neighbour = s.Tenant + "/" + c.Name + "-neighbour/steward"
	for _, path := range append([]string{neighbour, others[0]}, others...) {
		s.Store(path, map[string]any{"key": "value"})
	}
	return c, append(others, vaultPath(c, "steward")), neighbour
}

func TestDeletionArchivesByDefault(t *testing.T) {
	s := parallel(t)
	c, inside, neighbour := s.clusterWithSecrets()
	s.deleteAndWait(c)

	assert.True(t, s.Repo(c.Name).Archived)
	for _, path := range inside {
		versions, err := env.vault.KVv2("kv").GetVersionsAsList(s.Ctx, path)
		require.NoError(t, err)
		require.NotEmpty(t, versions)
		for _, version := range versions {
			assert.False(t, version.DeletionTime.IsZero(), "%s version %d", path, version.Version)
			assert.False(t, version.Destroyed)
		}
	}
	assert.NotNil(t, s.Stored(neighbour).Data)
	s.requireNothingInKubernetes(c)
	assert.Contains(t, s.AwaitEvent(c, "Deleted").Message, "(archived)")

	c = s.Cluster("c")
	s.awaitReady(c)
	assert.False(t, s.Repo(c.Name).Archived)
	s.RequireTokenInVault(c, 1)
	for _, path := range inside {
		assert.NotNil(t, s.Stored(path).Data, path)
	}
}

func TestDeletionPolicyDelete(t *testing.T) {
	s := parallel(t)
	c, inside, neighbour := s.clusterWithSecrets(deleting)
	// A Cluster does not need its Tenant in order to go.
	s.loseTenant()
	s.deleteAndWait(c)

	assert.Nil(t, s.Repo(c.Name))
	for _, path := range inside {
		assert.Nil(t, s.Stored(path), path)
	}
	assert.NotNil(t, s.Stored(neighbour).Data)
	s.requireNothingInKubernetes(c)
}

func TestDeletionPolicyRetain(t *testing.T) {
	s := parallel(t)
	c, inside, _ := s.clusterWithSecrets(
		func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	s.deleteAndWait(c)

	assert.False(t, s.Repo(c.Name).Archived)
	for _, path := range inside {
		assert.NotNil(t, s.Stored(path).Data, path)
	}
	s.requireNothingInKubernetes(c)
}

func TestRepoHasItsOwnDeletionPolicy(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", deleting,
		func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	s.awaitReady(c)
	s.deleteAndWait(c)
	assert.False(t, s.Repo(c.Name).Archived)
	assert.Nil(t, s.Stored(vaultPath(c, "steward")))
}

func (s *scene) requireIntact(c *v1alpha1.Cluster) {
	s.Helper()
	require.False(s, s.Repo(c.Name).Archived)
	s.RequireTokenInVault(c, 1)
	for _, obj := range madeFor(c) {
		require.True(s, s.Exists(obj), "%T %s", obj, obj.GetName())
	}
}

func TestProtectionHoldsBackTheWholeTeardown(t *testing.T) {
	t.Parallel()
	for annotation, value := range map[string]string{"pawl.dev/protected-delete": "true", "syn.tools/protected-delete": "yes please"} {
		t.Run(annotation, func(t *testing.T) {
			s := parallel(t)
			c := s.Cluster("c", deleting,
				func(c *v1alpha1.Cluster) { c.Annotations = map[string]string{annotation: value} })
			s.awaitReady(c)
			require.NoError(t, env.kube.Delete(s.Ctx, c, client.PropagationPolicy(metav1.DeletePropagationForeground)))
			assert.Contains(t, s.await(c, "DeletionProtected"),
				"kubectl annotate --overwrite "+id(c)+" "+annotation+"=false")
			s.requireIntact(c)

			s.must("kubectl", "annotate", "--overwrite", id(c), annotation+"=false")
			s.awaitGone(c)
			assert.Nil(t, s.Repo(c.Name))
		})
	}
}

func TestProtectionByDefault(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Env: []string{"PAWL_PROTECT_BY_DEFAULT=true"}})
	c, tenant := s.Cluster("c", deleting), &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.awaitReady(c, tenant)
	for _, obj := range []v1alpha1.Object{c, tenant} {
		s.Delete(obj)
		assert.Contains(t, s.await(obj, "DeletionProtected"), "--protect-by-default")
	}
	s.requireIntact(c)
	for _, obj := range []v1alpha1.Object{c, tenant} {
		s.Patch(obj, `{"metadata": {"annotations": {"pawl.dev/protected-delete": "false"}}}`)
		s.awaitGone(obj)
	}
}

func TestTeardownWithoutCredentialsStallsAndOffersAWayOut(t *testing.T) {
	s := parallel(t)
	credentials := s.Credentials("brief", nil)
	c := s.Cluster("c", withSecret(credentials))
	s.awaitReady(c)
	s.Delete(secret(credentials))
	s.Delete(c)
	assert.Contains(t, s.await(c, "SecretNotFound"), "set spec.gitRepoTemplate.deletionPolicy to Retain")

	s.Patch(c, `{"spec": {"gitRepoTemplate": {"deletionPolicy": "Retain"}}}`)
	s.awaitGone(c)
	assert.False(t, s.Repo(c.Name).Archived)
}

func TestProxysNotFoundIsNoProofThatTheRepoIsGone(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	c := s.Cluster("c", viaProxy, deleting)
	s.settle(c)
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusNotFound, "default backend - 404"))
	s.Delete(c)
	s.awaitMessage(c, "GitHostUnavailable", "is not Gitea's API")

	proxy.Heal()
	s.awaitGone(c)
	assert.Nil(t, s.Repo(c.Name))
}

func TestDeletionWhileTheRepoIsBeingCreatedLeavesNone(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPost, "/repos", gate.Before)
	c := s.Cluster("c", viaProxy, deleting)
	gate.AwaitRequest()

	s.Delete(c)
	s.awaitSignal(id(c), "it is being deleted")
	s.letTriggerCatchUp()
	require.True(t, s.Exists(c), "the teardown waits for the call in flight")
	gate.Open()
	s.awaitGone(c)
	assert.Contains(t, proxy.Writes(), "DELETE /api/v1/repos/catalogs/"+c.Name)
	assert.Nil(t, s.Repo(c.Name))
	s.requireNothingInKubernetes(c)
}

func TestCreateThatLandsAfterACrashAndADeletionLeavesNoRepo(t *testing.T) {
	s := alone(t)
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPost, "/repos", gate.Before)
	c := s.Cluster("c", viaProxy, deleting)
	gate.AwaitRequest()

	s.kill(stack.Pawl)
	s.Delete(c)
	s.revive()
	assert.Contains(t, s.await(c, "WaitingForCall"), "may still be under way")
	gate.Open()
	s.awaitGone(c)
	assert.Contains(t, proxy.Writes(), "DELETE /api/v1/repos/catalogs/"+c.Name)
	assert.Nil(t, s.Repo(c.Name))
}

func TestRetainGetsPastADamagedRecord(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c")
	s.settle(c)
	s.Patch(recordOf(c), `{"data": {"repo": "{", "vault": "{"}}`)
	s.Delete(c)
	s.await(c, "RecordDamaged")
	s.Patch(c, `{"spec": {"deletionPolicy": "Retain"}}`)
	s.awaitGone(c)
}
