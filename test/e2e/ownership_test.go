package e2e

import (
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func (s *scene) strangersRepo(name string) *gitea.Repository {
	s.Helper()
	repo, _, err := s.gitea().
		CreateOrgRepo(stack.GiteaOrg, gitea.CreateRepoOption{Name: name, Description: "made by hand"})
	require.NoError(s, err)
	return repo
}

func TestExistingRepoIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.giteaProxy()
	made := s.strangersRepo(s.name("c"))

	c := s.cluster("c", viaProxy, deleting)
	assert.Contains(t, s.await(c, "Conflict"), "exists and is not ours. Set spec.creationPolicy to Adopt")
	s.deleteAndWait(c)
	assert.Empty(t, proxy.Writes())

	c = s.cluster("c", viaProxy, deleting, adopting)
	s.awaitReady(c)
	assert.Equal(t, made.ID, s.repo(c.Name).ID)
	assert.Equal(t, "made by hand", s.repo(c.Name).Description)

	rival := s.cluster("rival", adopting, deleting, withRepoName(c.Name))
	assert.Contains(t, s.await(rival, "Conflict"), "belongs to "+id(c))
	s.deleteAndWait(rival)
	require.NotNil(t, s.repo(c.Name))

	s.deleteAndWait(c)
	assert.Nil(t, s.repo(c.Name))
}

func TestRepoMadeByAStrangerAfterPawlsIntentIsNotTaken(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.giteaProxy()
	gate := faults.NewGate(t)
	// Pawl never learns that its own request was refused.
	proxy.Once(http.MethodPost, "/repos", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		gate.Before(w, func(w http.ResponseWriter) { faults.LoseReply(w, forward) })
	})
	c := s.cluster("c", viaProxy)
	gate.AwaitRequest()
	s.strangersRepo(c.Name)
	gate.Open()

	assert.Contains(t, s.await(c, "Conflict"), "is not ours")
	assert.Equal(t, "made by hand", s.repo(c.Name).Description)
}

func TestRepoThatReplacedPawlsOwnIsNotDeleted(t *testing.T) {
	s := parallel(t)
	c := s.cluster("c", deleting)
	s.settle(c)
	_, err := s.gitea().DeleteRepo(stack.GiteaOrg, c.Name)
	require.NoError(t, err)
	s.strangersRepo(c.Name)

	s.deleteAndWait(c)
	assert.NotNil(t, s.repo(c.Name))
}

func TestExistingVaultSecretIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	c := s.draft("c", noRepo, deleting)
	s.store(vaultPath(c, "steward"), map[string]any{"token": "theirs", "note": "keep me"})
	s.create(c)
	assert.Contains(t, s.await(c, "Conflict"), "Vault secret kv/"+vaultPath(c, "steward")+" exists and is not ours")
	s.deleteAndWait(c)
	assert.Equal(t, "theirs", s.stored(vaultPath(c, "steward")).Data["token"])

	c = s.cluster("c", noRepo, adopting)
	s.awaitReady(c)
	s.requireTokenInVault(c, 2)
	assert.Equal(t, "keep me", s.stored(vaultPath(c, "steward")).Data["note"])
}

func TestExistingAccountIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name("c")}}
	s.create(account)
	c := s.cluster("c", noRepo)
	assert.Contains(t, s.await(c, "Conflict"), "ServiceAccount pawl-system/"+c.Name+" exists and is not ours")
	assert.False(t, s.exists(secret(c.Name)), "no token is made for a stranger's account")
	s.deleteAndWait(c)
	uid := account.UID
	require.True(t, s.exists(account))

	c = s.cluster("c", noRepo, adopting)
	s.awaitReady(c)
	require.True(t, s.exists(account))
	assert.Equal(t, uid, account.UID)
}

func TestAdoptionHandsOutNoOtherRightsOrSecrets(t *testing.T) {
	s := parallel(t)
	s.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: s.name("helm"), Labels: map[string]string{"app.kubernetes.io/managed-by": "Helm"},
	}})
	s.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name("mighty")}})
	s.must("kubectl", "create", "clusterrolebinding", s.name("mighty"), "--clusterrole=view",
		"--serviceaccount="+namespace+":"+s.name("mighty"))
	for name, why := range map[string]string{
		s.name("mighty"):            "it has other rights through ClusterRoleBinding",
		s.name("helm"):              "it is managed by Helm",
		"default":                   "every pod of the namespace may run as it",
		s.credentials("taken", nil): "it holds something else",
	} {
		c := s.cluster("c", noRepo, adopting, func(c *v1alpha1.Cluster) { c.Name = name })
		assert.Contains(t, s.await(c, "Conflict"), "It cannot be adopted, because "+why)
		assert.Nil(t, s.stored(vaultPath(c, "steward")))
	}
}

// Removing the finalizer and applying the manifest again gives a new UID and no status, as a restore from backup does.
func TestVanishedClusterIsReportedAndTakesItsThingsBack(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.giteaProxy()
	c := s.cluster("c", viaProxy, deleting)
	s.settle(c)
	token, writes, bootstrap := s.requireTokenInVault(c, 1), proxy.Writes(), c.Status.BootstrapToken.DeepCopy()

	s.vanish(c)
	assert.Contains(t, s.awaitEvent(recordOf(c), "Orphaned").Message, "vanished without a teardown")
	assert.Contains(t, s.awaitEvent(c, "Vanished").Message, "deleted ClusterRoleBinding")

	c = s.cluster("c", viaProxy, deleting)
	s.settle(c)
	assert.Contains(t, c.Status.LastRun.Changes, "deleted the archive of Cluster "+c.Name+" (taken back)")
	assert.Equal(t, token, s.requireTokenInVault(c, 1))
	assert.Equal(t, writes, proxy.Writes())
	assert.Equal(t, bootstrap, c.Status.BootstrapToken)
}

func TestNamesakeDoesNotDeleteARepoThatItNeverAskedFor(t *testing.T) {
	s := parallel(t)
	c := s.cluster("c")
	s.awaitReady(c)
	s.vanish(c)

	namesake := s.cluster("c", deleting, withRepoName(c.Name+"-other"))
	s.await(namesake, "RepoPinned")
	s.deleteAndWait(namesake)
	assert.False(t, s.repo(c.Name).Archived)
}

func TestOnlyOneOfManyAdoptsARepo(t *testing.T) {
	s := parallel(t)
	wanted := s.strangersRepo(s.name("wanted"))
	// All see the repo at the same moment.
	proxy, viaProxy := s.giteaProxy()
	gate := faults.NewGate(t)
	proxy.Always(http.MethodGet, wanted.Name, gate.Before)
	var rivals []*v1alpha1.Cluster
	for _, stem := range []string{"a", "b", "c"} {
		rivals = append(rivals, s.cluster(stem, viaProxy, adopting, withRepoName(wanted.Name)))
	}
	s.eventually(func(t *assert.CollectT) { require.GreaterOrEqual(t, len(proxy.Requests()), len(rivals)) })
	gate.Open()

	s.eventually(func(t *assert.CollectT) {
		var reasons []string
		for _, c := range rivals {
			require.True(t, s.exists(c))
			reasons = append(reasons, status.Ready(c.Status.RunStatus).Reason)
		}
		require.ElementsMatch(t, []string{"Succeeded", "Conflict", "Conflict"}, reasons)
	})
}

// A proxy gives the same Vault another address, where a secret with another value can only be a stranger's.
func TestClaimHoldsInOneVaultOnly(t *testing.T) {
	s := alone(t)
	same, other := s.cluster("same", noRepo, deleting), s.cluster("other", noRepo, deleting)
	s.settle(same)
	s.settle(other)
	s.store(vaultPath(other, "steward"), map[string]any{"token": "theirs"})
	s.restartPawl(stack.PawlProcess{Env: []string{"VAULT_ADDR=" + faults.NewProxy(t, env.VaultURL()).URL}})

	s.await(other, "Conflict")
	s.delete(other)
	assert.Contains(t, s.await(other, "VaultPinned"), "set spec.deletionPolicy to Retain")
	assert.Equal(t, "theirs", s.stored(vaultPath(other, "steward")).Data["token"])
	s.requireTokenInVault(same, 1)
	s.deleteAndWait(same)
	assert.Nil(t, s.stored(vaultPath(same, "steward")))
}

// vanish removes a Cluster without a teardown.
func (s *scene) vanish(c *v1alpha1.Cluster) {
	s.patch(c, `{"spec": {"suspend": true}}`)
	s.await(c, "Suspended")
	s.delete(c)
	s.patch(c, `{"metadata": {"finalizers": null}}`)
	s.awaitGone(c)
}
