package secrets

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
)

// SyncOne is Sync for one secret. It also returns the values of Pawl's keys, for a step to pass on.
func (k Keeper) SyncOne(ctx context.Context, wanted v1alpha1.VaultSecret) (keyring.Keys, step.Result, error) {
	if k.Vault == nil {
		return nil, step.Result{}, vault.NotConfigured()
	}
	record, err := k.loadRecord(ctx)
	if err != nil {
		return nil, step.Result{}, err
	}
	e := &entry{VaultSecret: wanted, claim: record.claims[wanted.Path], values: keyring.Keys{}, taken: slices.Sorted(maps.Keys(k.Given))}
	maps.Copy(e.values, k.Given)
	total, err := k.look(ctx, e)
	if err != nil {
		return nil, total, err
	}
	total.Add(k.decide(ctx, []*entry{e}))
	if e.err != nil {
		return nil, total, e.err
	}
	stored, err := k.store(ctx, record, e)
	total.Add(stored)
	return e.values, total, err
}

// partOf tells the record entries and the copies of one object's keepers apart.
func (k Keeper) partOf(name string) string {
	if k.Part == "" {
		return name
	}
	return name + "." + k.Part
}
