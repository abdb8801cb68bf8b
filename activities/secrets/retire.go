package secrets

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/step"
)

// Retire archives or deletes the secrets that the record lists, and then deletes the copy of the generated values.
// Under Retain it does only the last, and reads neither Vault nor the record, so that they cannot stand in its way.
func (k Keeper) Retire(ctx context.Context, policy v1alpha1.DeletionPolicy) (step.Result, error) {
	removeCopy := func() (step.Result, error) { return k.owned().Remove(ctx, k.copySecret(nil)) }
	if policy == v1alpha1.DeletionPolicyRetain {
		return removeCopy()
	}
	return step.Sequence(func() (step.Result, error) { return k.retireAll(ctx, policy) }, removeCopy)
}

func (k Keeper) retireAll(ctx context.Context, policy v1alpha1.DeletionPolicy) (total step.Result, err error) {
	record, err := k.loadRecord(ctx)
	if err != nil || len(record.claims) == 0 {
		return total, err
	}
	if k.Vault == nil {
		return total, vault.NotConfigured()
	}
	var failed failures
	for _, path := range slices.Sorted(maps.Keys(record.claims)) {
		result, err := k.retire(ctx, record, path, policy)
		if total.Add(result); result.Waiting != nil {
			total.Waiting = result.Waiting
		}
		if !failed.add(ctx, k.Vault, err) {
			break
		}
	}
	return total, failed.summary()
}

// retire takes the secret off the record when it is done, so that secrets in two Vaults can be retired one Vault after the other.
func (k Keeper) retire(ctx context.Context, record *record, path string, policy v1alpha1.DeletionPolicy) (result step.Result, err error) {
	ours, folder := record.claims[path], k.folder()
	if ours.Folder != k.Folder {
		return result, nil // It is that of a namesake in another Tenant, which vanished without a teardown.
	}
	folder.Mount = ours.Mount
	found, err := folder.Read(ctx, path)
	if err != nil {
		return result, err
	}
	if !folder.Holds(ours.Claim) {
		if err := readdress(ctx, record, folder, found); err != nil {
			return result, err
		}
	}
	if ours.awaitsWrite(found) {
		return step.AwaitLanding(folder.Describe(path), ours.LandsBy), nil
	}
	if found.Exists() {
		if result, err = folder.RetireSecret(ctx, path, ours.Limit(policy, k.Adopt)); err != nil {
			return step.Result{}, err
		}
	}
	return result, record.set(ctx, path, claim{})
}

// readdress moves a claim to Vault's present address, if the secret there is the same. The teardown removes the evidence for that.
func readdress(ctx context.Context, record *record, folder vault.Folder, found vault.Secret) error {
	ours := record.claims[found.Name]
	same, err := recognises(ctx, folder, found.Name, ours)
	if err != nil {
		return err
	}
	if !same {
		return folder.Pinned(found.Name, ours.Claim)
	}
	ours.Vault = folder.ClaimOn(found, ours.Claim).Vault
	return record.set(ctx, found.Name, ours)
}

// recognises reports whether the secret is the very one that was claimed under another address.
func recognises(ctx context.Context, folder vault.Folder, path string, ours claim) (bool, error) {
	created, err := folder.CreatedAt(ctx, path)
	return created != "" && created == ours.CreatedAt, err
}
