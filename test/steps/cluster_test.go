package steps

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/worker"
	"pawl.dev/pawl/workflows"
)

// byHand calls a Cluster's steps one by one, for what a workflow cannot be made to do on cue.
type byHand struct {
	*scene
	workflows.Activities
	cluster              *v1alpha1.Cluster
	gitProxy, vaultProxy *faults.Proxy
	kubeWrites           *writeCounter
}

func newByHand(t *testing.T, options ...fixture.Option) byHand {
	s := parallel(t)
	gitProxy, viaProxy := s.GiteaProxy()
	h := byHand{scene: s, gitProxy: gitProxy, vaultProxy: faults.NewProxy(t, env.VaultURL())}
	h.kubeWrites = &writeCounter{}
	config, chosen := rest.CopyConfig(env.asWorker), workerSettings()
	config.Wrap(h.kubeWrites.wrap)
	chosen.VaultAddress = h.vaultProxy.URL
	var err error
	h.Activities, err = worker.NewActivities(config, chosen)
	require.NoError(t, err)
	h.cluster = s.Cluster("c", append(options, viaProxy)...)
	return h
}

// writeCounter counts one client's requests to change something in Kubernetes, but for dry runs.
type writeCounter struct{ atomic.Int32 }

func (c *writeCounter) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			c.Add(1)
		}
		return next.RoundTrip(r)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (h byHand) input(dryRun bool) step.Input {
	c := h.cluster
	require.True(h, h.Exists(c))
	return step.Input{
		Target: step.Target{Ref: object.Cluster.Ref("", c.Name), UID: c.UID, Generation: c.Generation},
		DryRun: dryRun,
	}
}

// run gets each step done, and returns their changes.
func (h byHand) run(dryRun bool, steps ...step.Func) (changes []step.Change) {
	ctx, in := h.Ctx, h.input(dryRun)
	if dryRun {
		ctx = kube.WithOverlay(ctx, kube.NewOverlay())
	}
	for _, do := range steps {
		h.eventually(func(t *assert.CollectT) {
			result, err := recorded(do(ctx, in))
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
	t.Parallel()
	for _, policy := range []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete} {
		t.Run(string(policy), func(t *testing.T) {
			h := newByHand(t, func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = policy })
			writes := func() []any {
				return []any{h.kubeWrites.Load(), h.gitProxy.Writes(), h.vaultProxy.Writes()}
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
			h.Delete(h.cluster)
			check(7, a.RevokeClusterBootstrapToken, a.RetireClusterSecrets, h.Onboarding.RemoveAccount,
				h.Onboarding.RetireRepo)
		})
	}
}

// An attempt whose heartbeat timed out goes on beside its retry, and here its write comes second.
func TestOverlappingAttemptsKeepTheClaim(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]faults.Fault{
		"it arrives":    func(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) },
		"it is refused": faults.Answer(http.StatusTooManyRequests, ""),
	} {
		t.Run(name, func(t *testing.T) {
			h := newByHand(t, deleting)
			h.makeAccount()
			h.overlap(h.gitProxy, http.MethodPost, late, h.Onboarding.EnsureRepo)
			h.overlap(h.vaultProxy, http.MethodPut, late, h.Onboarding.StoreClusterToken)
			h.RequireTokenInVault(h.cluster, 1)

			h.Delete(h.cluster)
			h.run(false, h.Onboarding.RetireRepo, h.Onboarding.RetireClusterSecrets)
			assert.Nil(t, h.Repo(h.cluster.Name))
			assert.Nil(t, h.Stored(vaultPath(h.cluster, "steward")))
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
		_, _ = recorded(do(h.Ctx, in))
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
	h.Store(vaultPath(h.cluster, "backup"), map[string]any{"key": "value"})
	h.Delete(h.cluster)

	h.vaultProxy.Once(http.MethodGet, "/", faults.Answer(http.StatusNotFound, `{"message": "no Route matched"}`))
	_, err := recorded(h.Onboarding.RetireClusterSecrets(h.Ctx, h.input(false)))
	assert.ErrorContains(t, err, "is not Vault's API")

	ctx, interrupt := context.WithCancel(h.Ctx)
	defer interrupt()
	h.vaultProxy.Once(http.MethodDelete, "/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		interrupt()
		forward(w)
	})
	result, err := recorded(h.Onboarding.RetireClusterSecrets(ctx, h.input(false)))
	assert.ErrorIs(t, err, context.Canceled)
	assert.Len(t, result.Changes, 1)
	h.RequireTokenInVault(h.cluster, 1)
}

func TestQuickTriesSpareAVaultThatHangs(t *testing.T) {
	h := newByHand(t)
	h.makeAccount()
	h.vaultProxy.Always(http.MethodGet, "/", faults.NewGate(t).Before)
	for range 3 {
		ctx, cancel := context.WithTimeout(h.Ctx, 2*time.Second)
		_, err := recorded(h.Onboarding.StoreClusterToken(ctx, h.input(false)))
		cancel()
		assert.ErrorContains(t, err, "no answer in time")
	}
	assert.Len(t, h.vaultProxy.Requests(), 1)

	h.vaultProxy.Heal()
	assert.Len(t, h.run(false, h.Onboarding.StoreClusterToken), 1)
}
