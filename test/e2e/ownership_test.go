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
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func (s *scene) strangersRepo(name string) *gitea.Repository {
	s.Helper()
	repo, _, err := s.gitea().CreateOrgRepo(stack.GiteaOrg, gitea.CreateRepoOption{Name: name, Description: "made by hand"})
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
	for name, why := range map[string]string{
		s.name("helm"):              "it is managed by Helm",
		"default":                   "every pod of the namespace may run as it",
		s.credentials("taken", nil): "it holds something else",
	} {
		c := s.cluster("c", noRepo, adopting, func(c *v1alpha1.Cluster) { c.Name = name })
		assert.Contains(t, s.await(c, "Conflict"), "It cannot be adopted, because "+why)
		assert.Nil(t, s.stored(vaultPath(c, "steward")))
	}
}

// Removing the finalizer and applying the manifest again is what a restore from backup amounts to.
func TestVanishedClusterIsReportedAndTakesItsThingsBack(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.giteaProxy()
	c := s.cluster("c", viaProxy, deleting)
	s.settle(c)
	token, writes, bootstrap := s.requireTokenInVault(c, 1), proxy.Writes(), c.Status.BootstrapToken.DeepCopy()

	s.patch(c, `{"spec": {"suspend": true}}`)
	s.await(c, "Suspended")
	s.patch(c, `{"metadata": {"finalizers": null}}`)
	s.deleteAndWait(c)
	assert.Contains(t, s.awaitEvent(recordOf(c), "Orphaned").Message, "vanished without a teardown")

	c = s.cluster("c", viaProxy, deleting)
	s.settle(c)
	assert.Nil(t, c.Status.LastRun, "nothing had to change")
	assert.Equal(t, token, s.requireTokenInVault(c, 1))
	assert.Equal(t, writes, proxy.Writes())
	assert.Equal(t, bootstrap, c.Status.BootstrapToken)
}
