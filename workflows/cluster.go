package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/cluster"
	"pawl.dev/pawl/activities/onboard"
	"pawl.dev/pawl/internal/run"
)

// clusters only names the activities. The worker supplies the instance that runs them.
var clusters *cluster.Activities

func clusterWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    basedOn("Read the spec", clusters.OutlineCluster, clusterSteps),
		teardown: basedOn("Read what is Pawl's", clusters.OutlineClusterTeardown, clusterTeardown),
		revoke:   basedOn("Read what is Pawl's", clusters.OutlineClusterTeardown, clusterRevocation),
		expire:   local("Expire the bootstrap token", clusters.ExpireClusterBootstrapToken),
	})
}

func clusterSteps(c cluster.Outline) task {
	return sideBySide(
		// A token expires on time even while its Tenant is missing.
		when(c.TokenDue, local("Expire the bootstrap token", clusters.SyncClusterBootstrapToken)),
		inOrder(
			local("Wait for Tenant "+c.Tenant, clusters.AwaitClusterTenant),
			sideBySide(
				repoSteps(c.Outline),
				inOrder(
					accountSteps("Let it read its Cluster and report facts"),
					when(c.VaultPath != "", localFirstInVault("Store the token in Vault at "+c.VaultPath, clusters.StoreClusterToken)),
					when(c.VaultPath == "", skipped("Store the token in Vault", "no Vault is configured; set VAULT_ADDR to use one")),
				),
				secretsStep(c.Outline),
				when(!c.TokenIssued, local("Issue the bootstrap token", clusters.SyncClusterBootstrapToken)),
				when(c.TokenIssued && !c.TokenDue, local("Check the bootstrap token", clusters.SyncClusterBootstrapToken)),
			),
		),
	)
}

func clusterTeardown(c cluster.Outline) task {
	return sideBySide(
		local("Revoke the bootstrap token", clusters.RevokeClusterBootstrapToken),
		inOrder(
			// The rights go first, so that an outage of Vault does not keep them.
			when(c.Rights, local("Take the ServiceAccount's rights", shared.RevokeAccess)),
			secretsTeardown(c.Outline),
			when(c.VaultPath != "", retire(c.VaultPolicy, "the Vault secrets under "+c.VaultPath, inVault, clusters.RetireClusterSecrets)),
			removeAccount(),
		),
		repoTeardown(c.Outline),
	)
}

func clusterRevocation(c cluster.Outline) task {
	return sideBySide(
		local("Revoke the bootstrap token", clusters.RevokeClusterBootstrapToken),
		removeAccount(),
		repoTeardown(c.Outline),
	)
}

// The steps below serve a Tenant too.

func accountSteps(rights string) task {
	return inOrder(
		local("Create the ServiceAccount", shared.EnsureAccount),
		local(rights, shared.GrantAccess),
		local("Wait for its token", shared.AwaitToken),
	)
}

func removeAccount() task { return local("Revoke the ServiceAccount's token", shared.RemoveAccount) }

func secretsStep(o onboard.Outline) task {
	return when(o.Secrets, inVault("Store spec.secrets in Vault", shared.SyncSecrets))
}

// secretsTeardown runs under Retain too, for the copies that Kubernetes holds of generated values.
func secretsTeardown(o onboard.Outline) task {
	return when(o.Secrets, inVault(string(o.VaultPolicy)+" spec.secrets in Vault", shared.RetireSecrets))
}
