package workflows

import (
	"pawl.dev/pawl/activities/onboarding"
	. "pawl.dev/pawl/workflows/engine"
)

func (a onboardingFlows) cluster() Definition {
	return Definition{
		Steps:    BasedOn("Read the spec", a.OutlineCluster, a.clusterSteps),
		Teardown: BasedOn("Read what is Pawl's", a.OutlineClusterTeardown, a.clusterTeardown),
		Revoke:   BasedOn("Read what is Pawl's", a.OutlineClusterTeardown, a.clusterRevocation),
		Expire:   Local("Expire the bootstrap token", a.ExpireClusterBootstrapToken),
	}
}

func (a onboardingFlows) clusterSteps(c onboarding.ClusterOutline) Task {
	storeToken := LocalFirstInVault("Store the token in Vault at "+c.VaultPath, a.StoreClusterToken)
	if c.VaultPath == "" {
		storeToken = Skipped("Store the token in Vault", "no Vault is configured; set VAULT_ADDR to use one")
	}
	const rights = "Let it read its Cluster and report facts"
	account := InOrder(a.accountSteps(rights), storeToken)
	if c.New {
		// Someone is waiting for this token, and Vault can have it while the rights are granted.
		account = InOrder(
			a.syncAccount(),
			InParallel(Local(rights, a.GrantAccess), InOrder(a.awaitToken(), storeToken)),
		)
	}
	return InParallel(
		// A token expires on time even while its Tenant is missing.
		When(c.TokenDue, Local("Expire the bootstrap token", a.SyncClusterBootstrapToken)),
		InOrder(
			Local("Wait for Tenant "+c.Tenant, a.AwaitClusterTenant),
			InParallel(
				a.repoSteps(c.Outline),
				account,
				a.secretsStep(c.Outline),
				Regardless(
					When(c.JoinTokenDue, Remote("Replace old tokens in the cluster", a.RotateClusterJoinToken)),
					When(c.KubeConfig, Remote("Check whether the cluster answers", a.CheckClusterConnection)),
				),
				When(!c.TokenIssued, Local("Issue the bootstrap token", a.SyncClusterBootstrapToken)),
				When(c.TokenIssued && !c.TokenDue, Local("Check the bootstrap token", a.SyncClusterBootstrapToken)),
			),
		),
	)
}

func (a onboardingFlows) clusterTeardown(c onboarding.ClusterOutline) Task {
	retireSecrets := retire(c.VaultPolicy, "the Vault secrets under "+c.VaultPath, InVault, a.RetireClusterSecrets)
	return InParallel(
		Local("Revoke the bootstrap token", a.RevokeClusterBootstrapToken),
		When(c.KubeConfig, Local("Archive the kubeconfig", a.ArchiveClusterKubeConfig)),
		InOrder(
			// The rights go first, so that an outage of Vault does not leave them in place.
			When(c.Rights, Local("Take the ServiceAccount's rights", a.RevokeAccess)),
			a.secretsTeardown(c.Outline),
			When(c.VaultPath != "", retireSecrets),
			a.removeAccount(),
		),
		a.repoTeardown(c.Outline),
	)
}

func (a onboardingFlows) clusterRevocation(c onboarding.ClusterOutline) Task {
	return InParallel(
		Local("Revoke the bootstrap token", a.RevokeClusterBootstrapToken),
		When(c.KubeConfig, Local("Archive the kubeconfig", a.ArchiveClusterKubeConfig)),
		a.removeAccount(),
		a.repoTeardown(c.Outline),
	)
}

// The steps below serve a Tenant too.

func (a onboardingFlows) accountSteps(rights string) Task {
	return InOrder(a.syncAccount(), Local(rights, a.GrantAccess), a.awaitToken())
}

func (a onboardingFlows) syncAccount() Task { return Local("Sync the ServiceAccount", a.EnsureAccount) }

func (a onboardingFlows) awaitToken() Task { return Local("Wait for its token", a.AwaitToken) }

func (a onboardingFlows) removeAccount() Task {
	return Local("Revoke the ServiceAccount's token", a.RemoveAccount)
}

func (a onboardingFlows) secretsStep(o onboarding.Outline) Task {
	return When(o.Secrets, InVault("Store spec.secrets in Vault", a.SyncSecrets))
}

// secretsTeardown runs under Retain too, for the copies that Kubernetes holds of generated values.
func (a onboardingFlows) secretsTeardown(o onboarding.Outline) Task {
	return When(o.Secrets, InVault(string(o.VaultPolicy)+" spec.secrets in Vault", a.RetireSecrets))
}
