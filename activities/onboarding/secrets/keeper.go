// Package secrets keeps the Vault secrets that spec.secrets of a Cluster or a Tenant asks for.
package secrets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Keeper manages the Vault secrets of one object.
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
	// Part tells the keepers of one object apart, if it has several.
	Part string
	// Given holds the keys that SyncOne stores besides the generated ones.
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

// failures collects the errors of single secrets, so that the other secrets can go on.
type failures []error

// add notes err, if any, and reports whether the next secret is worth trying.
func (f *failures) add(ctx context.Context, client *vault.Client, err error) bool {
	if err != nil {
		*f = append(*f, err)
	}
	if ctx.Err() != nil && err == nil {
		*f = append(*f, ctx.Err())
	}
	return ctx.Err() == nil && !client.TimedOut(err)
}

func (f failures) summary() error {
	if len(f) < 2 {
		return cmp.Or(f...)
	}
	return step.WithWayOut(step.FirstToRetry(f...), fmt.Sprintf("In all, %d secrets fail", len(f)))
}
