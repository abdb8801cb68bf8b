package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/worker"
)

// The steps are called directly, with Pawl stopped: nothing in the product asks for a dry run of them all.
func TestDryRunForetellsEachChangeAndWritesNothing(t *testing.T) {
	for _, policy := range []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete} {
		t.Run(string(policy), func(t *testing.T) {
			s := alone(t)
			gitProxy, viaProxy := s.giteaProxy()
			vaultProxy := faults.NewProxy(t, env.VaultURL())
			s.restartPawl()
			t.Setenv("VAULT_TOKEN", env.vaultToken)
			config, err := env.RESTConfig()
			require.NoError(t, err)
			chosen := settings.Default()
			chosen.VaultAddress = vaultProxy.URL
			activities, err := worker.NewActivities(config, chosen)
			require.NoError(t, err)
			c := s.cluster("c", viaProxy, func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = policy })

			run := func(dryRun bool, steps ...step.Func) (changes []step.Change) {
				require.True(t, s.exists(c))
				in := step.Input{Target: step.Target{Ref: object.Cluster.Ref("", c.Name), UID: c.UID, Generation: c.Generation}, DryRun: dryRun}
				for _, do := range steps {
					s.eventually(func(t *assert.CollectT) {
						result, err := do(s.ctx, in)
						require.NoError(t, err)
						require.Nil(t, result.Waiting)
						changes = append(changes, result.Changes...)
					})
				}
				return changes
			}
			writes := func() []any {
				inKubernetes, err := env.Writes(stack.AdminUser)
				require.NoError(t, err)
				return []any{inKubernetes, gitProxy.Writes(), vaultProxy.Writes()}
			}
			check := func(count int, steps ...step.Func) {
				before := writes()
				planned := run(true, steps...)
				assert.Equal(t, before, writes())
				assert.Len(t, planned, count)
				assert.Equal(t, planned, run(false, steps...))
				assert.Empty(t, run(true, steps...), "a second time there is nothing to do")
			}

			a := activities.Cluster
			check(7, activities.Lifecycle.BeginPass, a.EnsureClusterRepo, a.EnsureClusterAccount, a.GrantClusterAccess,
				a.AwaitClusterToken, a.StoreClusterToken, a.SyncClusterBootstrapToken)
			s.delete(c)
			check(7, a.RevokeClusterBootstrapToken, a.RetireClusterSecrets, a.RemoveClusterAccount, a.RetireClusterRepo)
		})
	}
}
