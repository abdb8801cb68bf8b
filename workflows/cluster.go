package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/cluster"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// clusters only names the activities. The worker supplies the instance that runs them.
var clusters *cluster.Activities

func clusterWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    basedOn("Read the spec", clusters.OutlineCluster, clusterSteps),
		teardown: basedOn("Read what is Pawl's", clusters.OutlineClusterTeardown, clusterTeardown),
	})
}

func clusterSteps(c cluster.Outline) task {
	return sideBySide(
		// A token expires on time even while its Tenant is missing.
		when(c.TokenDue, local("Expire the bootstrap token", clusters.SyncClusterBootstrapToken)),
		when(c.TokenIssued && !c.TokenDue, local("Check the bootstrap token", clusters.SyncClusterBootstrapToken)),
		inOrder(
			local("Wait for Tenant "+c.Tenant, clusters.AwaitClusterTenant),
			sideBySide(
				when(c.Repo != "", remote("Create repo "+c.Repo, clusters.EnsureClusterRepo)),
				inOrder(
					local("Create the ServiceAccount", clusters.EnsureClusterAccount),
					local("Let it read its Cluster and report facts", clusters.GrantClusterAccess),
					local("Wait for its token", clusters.AwaitClusterToken),
					when(c.VaultPath != "", localFirst("Store the token in Vault at "+c.VaultPath, clusters.StoreClusterToken)),
					when(c.VaultPath == "", skipped("Store the token in Vault", "no Vault is configured; set VAULT_ADDR to use one")),
				),
				when(!c.TokenIssued, local("Issue the bootstrap token", clusters.SyncClusterBootstrapToken)),
			),
		),
	)
}

func clusterTeardown(c cluster.Outline) task {
	return sideBySide(
		local("Revoke the bootstrap token", clusters.RevokeClusterBootstrapToken),
		inOrder(
			when(c.VaultPath != "", retire(c.VaultPolicy, "the Vault secrets under "+c.VaultPath, clusters.RetireClusterSecrets)),
			local("Delete the ServiceAccount and its rights", clusters.RemoveClusterAccount),
		),
		when(c.Repo != "", retire(c.RepoPolicy, "repo "+c.Repo, clusters.RetireClusterRepo)),
	)
}

// retire calls no outside system for Retain, which makes that policy the way out of a teardown that is stuck.
func retire(policy v1alpha1.DeletionPolicy, what string, activity step.Func) task {
	summary := string(policy) + " " + what
	if policy == v1alpha1.DeletionPolicyRetain {
		return skipped(summary, "left as it is")
	}
	return remote(summary, activity)
}
