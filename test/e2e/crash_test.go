package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestFortyClustersSurviveKills(t *testing.T) {
	s := alone(t)
	org := s.Uniq("org")
	_, _, err := s.Gitea().CreateOrg(gitea.CreateOrgOption{Name: org})
	require.NoError(t, err)
	// The proxy lets only so many creations through, which keeps work under way at each kill however fast the machine is.
	proxy, viaProxy := s.GiteaProxy()
	permits, ended := make(chan struct{}, 1000), make(chan struct{})
	t.Cleanup(func() { close(ended) })
	proxy.Always(http.MethodPost, "/repos", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		select {
		case <-permits:
			forward(w)
		case <-ended:
		}
	})
	permit := func(count int) {
		for range count {
			permits <- struct{}{}
		}
	}

	var clusters []*v1alpha1.Cluster
	var names []string
	for i := range 40 {
		c := s.Cluster(fmt.Sprintf("c%02d-", i), viaProxy,
			func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.Path = org })
		clusters, names = append(clusters, c), append(names, c.Name)
	}
	s.eventually(func(t *assert.CollectT) { require.True(t, s.Exists(secret(names[0]))) })
	for _, victim := range []string{stack.Pawl, stack.Pawl, stack.Temporal, stack.Pawl, stack.Pawl} {
		require.Less(t, s.countReady(), len(clusters))
		s.kill(victim)
		s.revive()
		permit(7)
		s.eventually(func(t *assert.CollectT) { require.Empty(t, permits) })
	}
	permit(500)

	for _, c := range clusters {
		s.awaitReady(c)
		s.RequireTokenInVault(c, 1)
		assert.True(t, c.Status.BootstrapToken.TokenValid)
	}
	assert.ElementsMatch(t, names, s.reposOf(org))
}

func (s *scene) countReady() (count int) {
	var clusters v1alpha1.ClusterList
	require.NoError(s, env.kube.List(s.Ctx, &clusters, client.MatchingLabels{"scene": s.Tenant}))
	for _, c := range clusters.Items {
		if status.Ready(c.Status.RunStatus).Reason == "Succeeded" {
			count++
		}
	}
	return count
}

func TestKillJustAfterEachWriteMakesNothingTwice(t *testing.T) {
	s := alone(t)
	gitProxy, viaProxy := s.GiteaProxy()
	vaultProxy := faults.NewProxy(t, env.VaultURL())
	s.restartPawl(stack.PawlProcess{Env: []string{"VAULT_ADDR=" + vaultProxy.URL}})
	gitGate, vaultGate := faults.NewGate(t), faults.NewGate(t)
	gitProxy.Once(http.MethodPost, "/repos", gitGate.After)
	vaultProxy.Once(http.MethodPut, "/steward", vaultGate.After)

	c := s.Cluster("c", viaProxy, func(c *v1alpha1.Cluster) { c.Spec.DisplayName = "Prod" })
	for _, gate := range []*faults.Gate{vaultGate, gitGate} {
		gate.AwaitRequest()
		s.kill(stack.Pawl)
		s.revive()
	}
	made := s.Repo(c.Name)

	s.awaitReady(c)
	s.RequireTokenInVault(c, 1)
	assert.Equal(t, made.ID, s.Repo(c.Name).ID)
	assert.Equal(t, "Prod", s.Repo(c.Name).Description)
}

func TestLostRepliesMakeNothingTwice(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodDelete} {
		proxy.Once(method, "/repos", faults.LoseReply)
	}
	c := s.Cluster("c", viaProxy, deleting)
	s.awaitReady(c)
	assert.Empty(t, s.Repo(c.Name).Description)
	s.deleteAndWait(c)

	repo := "/api/v1/repos/catalogs/" + c.Name
	assert.Equal(t, []string{"POST /api/v1/orgs/catalogs/repos", "PATCH " + repo, "DELETE " + repo}, proxy.Writes())
}

func TestRunThatTemporalLostStartsAgain(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusBadGateway, ""))
	c := s.Cluster("c", viaProxy)
	s.await(c, "GitHostUnavailable")
	lost := s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_RUNNING)
	require.NoError(t, env.temporal.TerminateWorkflow(s.Ctx, id(c), lost, "lost"))

	proxy.Heal()
	s.awaitReady(c)
	s.RequireTokenInVault(c, 1)
}
