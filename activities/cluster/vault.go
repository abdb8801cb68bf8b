package cluster

import (
	"context"
	"path"

	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/step"
)

// StoreClusterToken copies the ServiceAccount's token to Vault.
func (a *Activities) StoreClusterToken(ctx context.Context, in step.Input) (step.Result, error) {
	c, folder, err := a.vaultFolder(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	token, result, err := a.accountToken(ctx, c, in)
	switch {
	case in.DryRun && token == "":
		result = step.Result{} // An earlier step would have made or adopted the Secret.
	case token == "":
		return result, err
	}
	stored, err := folder.Store(ctx, tokenValue(c, token))
	result.Add(stored)
	if err == nil {
		result.Status = map[string]any{"vaultPath": a.vaultPath(c)}
	}
	return result, err
}

// RetireClusterSecrets archives or deletes everything under the Cluster's Vault path.
func (a *Activities) RetireClusterSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	c, folder, err := a.vaultFolder(ctx, in)
	if err != nil {
		return step.Result{}, step.WithWayOut(err, leaveSecrets)
	}
	token, _, err := a.accountToken(ctx, c, in)
	if err != nil {
		return step.Result{}, step.WithWayOut(err, leaveSecrets)
	}
	result, err := folder.Retire(ctx, cluster.DeletionPolicy(c), tokenValue(c, token))
	return result, step.WithWayOut(err, leaveSecrets)
}

func tokenValue(c *v1alpha1.Cluster, token string) vault.Value {
	return vault.Value{Secret: cluster.VaultTokenSecret, Key: cluster.TokenKey, Text: token, Adopt: cluster.Adopts(c)}
}

func (a *Activities) vaultFolder(ctx context.Context, in step.Input) (*v1alpha1.Cluster, vault.Folder, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return nil, vault.Folder{}, err
	}
	if a.Vault == nil {
		return nil, vault.Folder{}, step.Permanent("VaultNotConfigured", "this worker has no Vault configured: set VAULT_ADDR")
	}
	return c, vault.Folder{
		Client: a.Vault, Mount: a.Settings.VaultMount, Path: cluster.VaultFolder(c), Ledger: a.record(in).Entry(entryVault), Step: in,
	}, nil
}

func (a *Activities) vaultPath(c *v1alpha1.Cluster) string {
	return path.Join(a.Settings.VaultMount, cluster.VaultFolder(c), cluster.VaultTokenSecret)
}
