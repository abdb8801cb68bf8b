package onboarding

import (
	"context"
	"path"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// StoreClusterToken copies the ServiceAccount's token to Vault.
func (a *Activities) StoreClusterToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inVault(ctx, in, func(s clusterSubject, folder vault.Folder) (step.Result, error) {
		token, result, err := s.AccountToken(ctx)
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
		token, _, err := s.AccountToken(ctx)
		if err != nil {
			return step.Result{}, err
		}
		listed, err := s.Keeper().Listed(ctx)
		if err != nil {
			return step.Result{}, err
		}
		s.Adopts = s.ChoseAdopt
		archives := kube.Archives{Client: s.Kube, Namespace: s.Settings.SystemNamespace}
		return folder.Retire(ctx, vault.Teardown{
			Policy: s.DeletionPolicy, Stored: s.tokenValue(token), Listed: listed, FormerHolder: archives.Holder,
		})
	})
	return result, step.WithWayOut(err, LeaveSecrets)
}

func (a *Activities) inVault(ctx context.Context, in step.Input, do func(clusterSubject, vault.Folder) (step.Result, error)) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		if s.Vault == nil {
			return step.Result{}, vault.NotConfigured()
		}
		return do(s, vault.Folder{Client: s.Vault, Mount: s.Settings.VaultMount, Path: s.VaultFolder, Ledger: s.Record().Entry(EntryVault), Step: in})
	})
}

func (s clusterSubject) tokenValue(token string) vault.Value {
	return vault.Value{Secret: onboarding.VaultTokenSecret, Key: onboarding.TokenKey, Text: token, Adopt: s.Adopts}
}

func (s clusterSubject) vaultPath() string {
	return path.Join(s.Settings.VaultMount, s.VaultFolder, onboarding.VaultTokenSecret)
}
