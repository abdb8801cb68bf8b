package onboarding

import (
	"context"
	"path"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// leaveSecrets is the way out of a teardown that is stuck at Vault.
const leaveSecrets = "To leave the secrets behind instead, set spec.deletionPolicy to Retain"

// SyncSecrets stores what spec.secrets asks for in Vault.
func (a *Activities) SyncSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		if s.Vault == nil {
			return step.Result{}, step.Permanent("VaultNotConfigured",
				"spec.secrets needs a Vault, and this worker has none: set VAULT_ADDR")
		}
		return s.keeper().Sync(ctx, s.Secrets)
	})
}

// RetireSecrets archives, deletes or retains what spec.secrets has stored in Vault.
func (a *Activities) RetireSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	result, err := a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		s.Adopts = s.ChoseAdopt
		return s.keeper().Retire(ctx, s.DeletionPolicy)
	})
	return result, step.WithWayOut(err, leaveSecrets)
}

// needsSecretsStep is also true while there is work to do on a secret that has left the spec.
func (s subject) needsSecretsStep() bool {
	return len(s.Secrets) > 0 || s.Vault != nil && s.VaultFolder != "" && s.keeper().HasLeftovers(s.recorded)
}

func (s subject) keeper() secrets.Keeper {
	return secrets.Keeper{Kube: s.Kube, Vault: s.Vault, Settings: s.Settings, Step: s.in,
		Folder: s.VaultFolder, Adopt: s.Adopts, Requests: secrets.RequestsOn(s.Object)}
}

// StoreClusterToken copies the ServiceAccount's token to Vault.
func (a *Activities) StoreClusterToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inVault(ctx, in, func(s clusterSubject, folder vault.Folder) (step.Result, error) {
		token, result, err := s.accountToken(ctx)
		switch {
		case in.DryRun && token == "":
			result = step.Result{} // An earlier step would have made or adopted the Secret.
		case token == "":
			return result, err
		}
		stored, err := folder.Store(ctx, s.tokenValue(token))
		result.Add(stored)
		if err == nil {
			status := v1alpha1.ClusterStatus{VaultPath: s.vaultPath()}
			result.Status = step.StatusOf(&status, &status.VaultPath)
		}
		return result, err
	})
}

// RetireClusterSecrets archives or deletes the token in Vault, and the rest of a folder that the Cluster has adopted.
func (a *Activities) RetireClusterSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	result, err := a.inVault(ctx, in, func(s clusterSubject, folder vault.Folder) (step.Result, error) {
		token, _, err := s.accountToken(ctx)
		if err != nil {
			return step.Result{}, err
		}
		listed, err := s.keeper().Listed(ctx)
		if err != nil {
			return step.Result{}, err
		}
		s.Adopts = s.ChoseAdopt
		archives := s.record().Archives()
		return folder.Retire(ctx, vault.Teardown{
			Policy: s.DeletionPolicy, Stored: s.tokenValue(token), Listed: listed, FormerHolder: archives.Holder,
		})
	})
	return result, step.WithWayOut(err, leaveSecrets)
}

func (a *Activities) inVault(
	ctx context.Context, in step.Input, do func(clusterSubject, vault.Folder) (step.Result, error),
) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		if s.Vault == nil {
			return step.Result{}, vault.NotConfigured()
		}
		return do(s, vault.Folder{Client: s.Vault, Mount: s.Settings.VaultMount, Path: s.VaultFolder,
			Ledger: s.record().Entry(EntryVault), Step: in})
	})
}

func (s clusterSubject) tokenValue(token string) vault.Value {
	return vault.Value{Secret: onboarding.VaultTokenSecret, Key: onboarding.TokenKey, Text: token, Adopt: s.Adopts}
}

func (s clusterSubject) vaultPath() string {
	return path.Join(s.Settings.VaultMount, s.VaultFolder, onboarding.VaultTokenSecret)
}
