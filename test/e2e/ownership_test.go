package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestRepoMadeByAStrangerAfterPawlsIntentIsNotTaken(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	// Pawl never learns that its own request was refused.
	proxy.Once(http.MethodPost, "/repos", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		gate.Before(w, func(w http.ResponseWriter) { faults.LoseReply(w, forward) })
	})
	c := s.Cluster("c", viaProxy)
	gate.AwaitRequest()
	s.StrangersRepo(c.Name)
	gate.Open()

	assert.Contains(t, s.await(c, "Conflict"), "is not ours")
	assert.Equal(t, "made by hand", s.Repo(c.Name).Description)
}

func TestRepoThatReplacedPawlsOwnIsNotDeleted(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", deleting)
	s.settle(c)
	_, err := s.Gitea().DeleteRepo(stack.GiteaOrg, c.Name)
	require.NoError(t, err)
	s.StrangersRepo(c.Name)

	s.deleteAndWait(c)
	assert.NotNil(t, s.Repo(c.Name))
}

func TestExistingVaultSecretIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	c := s.Draft("c", noRepo, deleting)
	s.Store(vaultPath(c, "steward"), map[string]any{"token": "theirs", "note": "keep me"})
	s.Create(c)
	assert.Contains(t, s.await(c, "Conflict"), "Vault secret kv/"+vaultPath(c, "steward")+" exists and is not ours")
	s.deleteAndWait(c)
	assert.Equal(t, "theirs", s.Stored(vaultPath(c, "steward")).Data["token"])

	c = s.Cluster("c", noRepo, adopting)
	s.awaitReady(c)
	s.RequireTokenInVault(c, 2)
	assert.Equal(t, "keep me", s.Stored(vaultPath(c, "steward")).Data["note"])
}

func TestExistingAccountIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Uniq("c")}}
	s.Create(account)
	c := s.Cluster("c", noRepo)
	assert.Contains(t, s.await(c, "Conflict"), "ServiceAccount pawl-system/"+c.Name+" exists and is not ours")
	assert.False(t, s.Exists(secret(c.Name)), "no token is made for a stranger's account")
	s.deleteAndWait(c)
	uid := account.UID
	require.True(t, s.Exists(account))

	c = s.Cluster("c", noRepo, adopting)
	s.awaitReady(c)
	require.True(t, s.Exists(account))
	assert.Equal(t, uid, account.UID)
}

func TestAdoptionHandsOutNoOtherRightsOrSecrets(t *testing.T) {
	s := parallel(t)
	s.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: s.Uniq("helm"), Labels: map[string]string{"app.kubernetes.io/managed-by": "Helm"},
	}})
	s.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Uniq("mighty")}})
	s.must("kubectl", "create", "clusterrolebinding", s.Uniq("mighty"), "--clusterrole=view",
		"--serviceaccount="+namespace+":"+s.Uniq("mighty"))
	for name, why := range map[string]string{
		s.Uniq("mighty"):            "it has other rights through ClusterRoleBinding",
		s.Uniq("helm"):              "it is managed by Helm",
		"default":                   "every pod of the namespace may run as it",
		s.Credentials("taken", nil): "it holds something else",
	} {
		c := s.Cluster("c", noRepo, adopting, func(c *v1alpha1.Cluster) { c.Name = name })
		assert.Contains(t, s.await(c, "Conflict"), "It cannot be adopted, because "+why)
		assert.Nil(t, s.Stored(vaultPath(c, "steward")))
	}
}

// Removing the finalizer and applying the manifest again gives a new UID and no status, as a restore from backup does.
func TestVanishedClusterIsReportedAndTakesItsThingsBack(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	c := s.Cluster("c", viaProxy, deleting)
	s.settle(c)
	token, writes, bootstrap := s.RequireTokenInVault(c, 1), proxy.Writes(), c.Status.BootstrapToken.DeepCopy()

	s.vanish(c)
	assert.Contains(t, s.AwaitEvent(recordOf(c), "Orphaned").Message, "vanished without a teardown")
	assert.Contains(t, s.AwaitEvent(c, "Vanished").Message, "deleted ClusterRoleBinding")

	c = s.Cluster("c", viaProxy, deleting)
	s.settle(c)
	assert.Contains(t, c.Status.LastRun.Changes, "deleted the archive of Cluster "+c.Name+" (taken back)")
	assert.Equal(t, token, s.RequireTokenInVault(c, 1))
	assert.Equal(t, writes, proxy.Writes())
	assert.Equal(t, bootstrap, c.Status.BootstrapToken)
}

func TestNamesakeDoesNotDeleteARepoThatItNeverAskedFor(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c")
	s.awaitReady(c)
	s.vanish(c)

	namesake := s.Cluster("c", deleting, withRepoName(c.Name+"-other"))
	s.await(namesake, "RepoPinned")
	s.deleteAndWait(namesake)
	assert.False(t, s.Repo(c.Name).Archived)
}

func TestOnlyOneOfManyAdoptsARepo(t *testing.T) {
	s := parallel(t)
	wanted := s.StrangersRepo(s.Uniq("wanted"))
	// All see the repo at the same moment.
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	proxy.Always(http.MethodGet, wanted.Name, gate.Before)
	var rivals []*v1alpha1.Cluster
	for _, stem := range []string{"a", "b", "c"} {
		rivals = append(rivals, s.Cluster(stem, viaProxy, adopting, withRepoName(wanted.Name)))
	}
	s.eventually(func(t *assert.CollectT) { require.GreaterOrEqual(t, len(proxy.Requests()), len(rivals)) })
	gate.Open()

	s.eventually(func(t *assert.CollectT) {
		var reasons []string
		for _, c := range rivals {
			require.True(t, s.Exists(c))
			reasons = append(reasons, status.Ready(c.Status.RunStatus).Reason)
		}
		require.ElementsMatch(t, []string{"Succeeded", "Conflict", "Conflict"}, reasons)
	})
}

// vanish removes a Cluster without a teardown.
func (s *scene) vanish(c *v1alpha1.Cluster) {
	s.Patch(c, `{"spec": {"suspend": true}}`)
	s.await(c, "Suspended")
	s.Delete(c)
	s.Patch(c, `{"metadata": {"finalizers": null}}`)
	s.awaitGone(c)
}
