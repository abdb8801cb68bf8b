// Package secrets keeps the Vault secrets that spec.secrets of a Cluster or a Tenant asks for.
package secrets

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Keeper looks after the secrets of one object.
type Keeper struct {
	Kube *kube.Client
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings
	Step     step.Input
	// Folder is "<tenant>/<cluster>" or "<tenant>", within Settings.VaultMount.
	Folder string
	// Adopt takes over a secret that someone else wrote.
	Adopt bool
	// Part is set where one object has several keepers, and Given holds the further keys of SyncOne.
	Part  string
	Given keyring.Keys
}

// Listed returns the paths of the secrets in the folder that the record lists.
func (k Keeper) Listed(ctx context.Context) ([]string, error) {
	record, err := k.loadRecord(ctx)
	maps.DeleteFunc(record.claims, func(_ string, c claim) bool { return c.Folder != k.Folder })
	return slices.Sorted(maps.Keys(record.claims)), err
}

func (k Keeper) folder() vault.Folder {
	return vault.Folder{Client: k.Vault, Mount: k.Settings.VaultMount, Path: k.Folder, Ledger: k.ledger(), Step: k.Step}
}
