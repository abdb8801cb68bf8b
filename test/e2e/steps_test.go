package e2e

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/worker"
	"pawl.dev/pawl/workflows"
)

// byHand calls a Cluster's steps directly, with Pawl stopped, for what a workflow cannot be made to do on cue.
type byHand struct {
	*scene
	workflows.Activities
	cluster              *v1alpha1.Cluster
	gitProxy, vaultProxy *faults.Proxy
}

func newByHand(t *testing.T, options ...option) byHand {
	s := alone(t)
	gitProxy, viaProxy := s.giteaProxy()
	h := byHand{scene: s, gitProxy: gitProxy, vaultProxy: faults.NewProxy(t, env.VaultURL())}
	s.restartPawl()
	t.Setenv("VAULT_TOKEN", env.vaultToken)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	chosen := settings.Default()
	chosen.VaultAddress = h.vaultProxy.URL
	h.Activities, err = worker.NewActivities(config, chosen)
	require.NoError(t, err)
	h.cluster = s.cluster("c", append(options, viaProxy)...)
	return h
}

func (h byHand) input(dryRun bool) step.Input {
	c := h.cluster
	require.True(h, h.exists(c))
	return step.Input{
		Target: step.Target{Ref: object.Cluster.Ref("", c.Name), UID: c.UID, Generation: c.Generation},
		DryRun: dryRun,
	}
}

// run gets each step done, and returns their changes.
func (h byHand) run(dryRun bool, steps ...step.Func) (changes []step.Change) {
	ctx, in := h.ctx, h.input(dryRun)
	if dryRun {
		ctx = kube.WithOverlay(ctx, kube.NewOverlay())
	}
	for _, do := range steps {
		h.eventually(func(t *assert.CollectT) {
			result, err := do(ctx, in)
			require.NoError(t, err)
			require.Nil(t, result.Waiting)
			for _, change := range result.Changes {
				changes = append(changes, step.Change{Action: change.Action, What: change.What, Detail: change.Detail})
			}
		})
	}
	return changes
}

func (h byHand) makeAccount() {
	h.run(false, h.Lifecycle.BeginPass, h.Onboarding.EnsureAccount, h.Onboarding.AwaitToken)
}

func TestDryRunForetellsEachChangeAndWritesNothing(t *testing.T) {
	for _, policy := range []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete} {
		t.Run(string(policy), func(t *testing.T) {
			h := newByHand(t, func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = policy })
			writes := func() []any {
				inKubernetes, err := env.Writes(stack.AdminUser)
				require.NoError(t, err)
				inKubernetes = slices.DeleteFunc(inKubernetes, func(w stack.Write) bool { return w.DryRun })
				return []any{inKubernetes, h.gitProxy.Writes(), h.vaultProxy.Writes()}
			}
			check := func(count int, steps ...step.Func) {
				before := writes()
				planned := h.run(true, steps...)
				assert.Equal(t, before, writes())
				assert.Len(t, planned, count)
				assert.Equal(t, planned, h.run(false, steps...))
				assert.Empty(t, h.run(true, steps...), "a second time there is nothing to do")
			}

			a := h.Onboarding
			check(7, h.Lifecycle.BeginPass, h.Onboarding.EnsureRepo, h.Onboarding.EnsureAccount,
				h.Onboarding.GrantAccess, h.Onboarding.AwaitToken, a.StoreClusterToken, a.SyncClusterBootstrapToken)
			h.delete(h.cluster)
			check(7, a.RevokeClusterBootstrapToken, a.RetireClusterSecrets, h.Onboarding.RemoveAccount,
				h.Onboarding.RetireRepo)
		})
	}
}

// An attempt whose heartbeat timed out goes on beside its retry, and here its write comes second.
func TestOverlappingAttemptsKeepTheClaim(t *testing.T) {
	for name, late := range map[string]faults.Fault{
		"it arrives":    func(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) },
		"it is refused": faults.Answer(http.StatusTooManyRequests, ""),
	} {
		t.Run(name, func(t *testing.T) {
			h := newByHand(t, deleting)
			h.makeAccount()
			h.overlap(h.gitProxy, http.MethodPost, late, h.Onboarding.EnsureRepo)
			h.overlap(h.vaultProxy, http.MethodPut, late, h.Onboarding.StoreClusterToken)
			h.requireTokenInVault(h.cluster, 1)

			h.delete(h.cluster)
			h.run(false, h.Onboarding.RetireRepo, h.Onboarding.RetireClusterSecrets)
			assert.Nil(t, h.repo(h.cluster.Name))
			assert.Nil(t, h.stored(vaultPath(h.cluster, "steward")))
		})
	}
}

// overlap holds the write of one attempt at a step until a second attempt is done.
func (h byHand) overlap(proxy *faults.Proxy, method string, late faults.Fault, do step.Func) {
	gate, ended, in := faults.NewGate(h), make(chan struct{}), h.input(false)
	proxy.Once(method, "/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		gate.Before(w, func(w http.ResponseWriter) { late(w, forward) })
	})
	go func() {
		defer close(ended)
		_, _ = do(h.ctx, in)
	}()
	gate.AwaitRequest()
	require.Len(h, h.run(false, do), 1)
	gate.Open()
	<-ended
}

func TestVaultTeardownIsNeitherFooledNorUnstoppable(t *testing.T) {
	h := newByHand(t, deleting, adopting)
	h.makeAccount()
	h.run(false, h.Onboarding.StoreClusterToken)
	h.store(vaultPath(h.cluster, "backup"), map[string]any{"key": "value"})
	h.delete(h.cluster)

	h.vaultProxy.Once(http.MethodGet, "/", faults.Answer(http.StatusNotFound, `{"message": "no Route matched"}`))
	_, err := h.Onboarding.RetireClusterSecrets(h.ctx, h.input(false))
	assert.ErrorContains(t, err, "is not Vault's API")

	ctx, interrupt := context.WithCancel(h.ctx)
	defer interrupt()
	h.vaultProxy.Once(http.MethodDelete, "/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		interrupt()
		forward(w)
	})
	result, err := h.Onboarding.RetireClusterSecrets(ctx, h.input(false))
	assert.ErrorIs(t, err, context.Canceled)
	assert.Len(t, result.Changes, 1)
	h.requireTokenInVault(h.cluster, 1)
}

func TestQuickTriesSpareAVaultThatHangs(t *testing.T) {
	h := newByHand(t)
	h.makeAccount()
	h.vaultProxy.Always(http.MethodGet, "/", faults.NewGate(t).Before)
	for range 3 {
		ctx, cancel := context.WithTimeout(h.ctx, 2*time.Second)
		_, err := h.Onboarding.StoreClusterToken(ctx, h.input(false))
		cancel()
		assert.ErrorContains(t, err, "no answer in time")
	}
	assert.Len(t, h.vaultProxy.Requests(), 1)

	h.vaultProxy.Heal()
	assert.Len(t, h.run(false, h.Onboarding.StoreClusterToken), 1)
}
