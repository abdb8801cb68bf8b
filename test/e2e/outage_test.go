package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestGiteaDown(t *testing.T) {
	s := alone(t)
	s.kill(stack.Gitea)
	c, other := s.Cluster("c"), s.Cluster("other", noRepo)

	message := s.await(c, "GitHostUnavailable")
	assert.Contains(t, message,
		"Create repo catalogs/"+c.Name+": Gitea at "+env.GiteaURL()+" is unreachable (connection refused)")
	assert.True(t, meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReconciling))
	assert.Equal(t, corev1.EventTypeWarning, s.AwaitEvent(c, "GitHostUnavailable").Type)
	s.RequireTokenInVault(c, 1)
	s.awaitReady(other)

	s.revive()
	s.awaitReady(c)
	assert.NotNil(t, s.Repo(c.Name))
}

func TestVaultDown(t *testing.T) {
	s := alone(t)
	s.kill(stack.Vault)
	c := s.Cluster("c")
	assert.Contains(t, s.await(c, "VaultUnavailable"),
		"Vault at "+env.VaultURL()+" is unreachable (connection refused)")
	assert.NotNil(t, s.Repo(c.Name))
	assert.NotEmpty(t, c.Status.GitRepoURL)
	s.revive()
	s.awaitReady(c)
	s.RequireTokenInVault(c, 1)

	require.NoError(t, env.vault.Sys().SealWithContext(s.Ctx))
	s.Delete(c)
	assert.Contains(t, s.await(c, "VaultUnavailable"), "Vault is sealed")
	s.revive()
	s.awaitGone(c)
	assert.Nil(t, s.Stored(vaultPath(c, "steward")).Data)
}

func TestVaultThatHangsFillsOnlyItsOwnQueue(t *testing.T) {
	s := alone(t)
	proxy := faults.NewProxy(t, env.VaultURL())
	gate := faults.NewGate(t)
	proxy.Always(http.MethodGet, "/", gate.Before)
	pawl := stack.PawlProcess{
		Args: []string{fmt.Sprint("--max-steps=", fewSlots)},
		Env:  []string{"VAULT_ADDR=" + proxy.URL},
	}
	s.restartPawl(pawl)
	var clusters []v1alpha1.Object
	for i := range fewSlots + 2 {
		clusters = append(clusters, s.Cluster(fmt.Sprintf("c%02d-", i), noRepo))
	}
	s.eventually(func(t *assert.CollectT) {
		running := s.metrics(pawl)
		require.Positive(t, running[`pawl_steps_running{queue="pawl-vault"}`])
		require.Zero(t, running[`pawl_steps_running{queue="pawl"}`])
	})
	for _, c := range clusters {
		assert.Contains(t, s.await(c, "VaultUnavailable"), "no answer in time")
	}
	gate.Open()
	s.awaitReady(clusters...)
}

func TestCorrectingTheSecretRefInterruptsAHangingCall(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	proxy.Always(http.MethodGet, "/", gate.Before)
	c := s.Cluster("c", viaProxy)
	gate.AwaitRequest()

	s.Patch(c, `{"spec": {"gitRepoTemplate": {"apiSecretRef": {"name": "gitea"}}}}`)
	s.awaitReady(c)
	assert.Len(t, proxy.Requests(), 1, "the wrong host was not tried again")
}

// The host asks for an hour's pause, so only an interruption can end the wait within the test.
func TestCorrectingTheSecretRefInterruptsABackoff(t *testing.T) {
	s := parallel(t)
	proxy := faults.NewProxy(t, env.GiteaURL())
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusTooManyRequests, "Retry later", "Retry-After", "3600"))
	// The worker remembers the limit for this token, and a later test's proxy may get the same port.
	limited := map[string]string{"endpoint": proxy.URL, "token": "a-token-over-its-limit"}
	c := s.Cluster("c", withSecret(s.Credentials("limited", limited)))
	s.await(c, "GitHostRateLimited")
	s.eventually(func(t *assert.CollectT) {
		require.WithinDuration(t, time.Now().Add(time.Hour), s.describe(id(c)).Run.NextPass, patience)
	})

	s.Patch(c, `{"spec": {"gitRepoTemplate": {"apiSecretRef": {"name": "gitea"}}}}`)
	s.awaitReady(c)
	assert.Len(t, proxy.Requests(), 1)
}

func TestTemporalDown(t *testing.T) {
	s := alone(t)
	waiting := s.Cluster("waiting", func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = "absent" })
	s.await(waiting, "WaitingForTenant")
	s.kill(stack.Temporal)
	explanation := "cannot reach Temporal at " + env.TemporalAddress() + " (connection refused): check that it runs, and TEMPORAL_ADDRESS"

	for _, args := range [][]string{{"runs"}, {"describe", id(waiting)}, {"replay", id(waiting)}, {"cancel", id(waiting)}, {"install"}} {
		o := s.tryPawl(args...)
		assert.Equal(t, 3, o.code, args)
		assert.Contains(t, o.stderr, explanation, args)
	}
	require.NoError(t, env.Stop(stack.Pawl))
	require.NoError(t, env.LaunchPawl(s.Ctx, configured(stack.PawlProcess{})))
	c := s.Cluster("c", noRepo)
	assert.Contains(t, s.AwaitEvent(c, "CannotStartRun").Message, "cannot reach Temporal at "+env.TemporalAddress())
	assert.Contains(t, env.LogTail(stack.Pawl), explanation)
	code, body := s.get(env.PawlURL(stack.PawlProcess{}) + "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Contains(t, body, "cannot reach Temporal")

	s.revive()
	s.awaitReady(c)
	s.await(waiting, "Cancelled")
}
