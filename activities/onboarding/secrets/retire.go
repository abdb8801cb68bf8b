package secrets

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Retire archives or deletes the secrets that the record lists. Then it moves the copy of the generated values to the
// object's archive, or deletes the copy under Delete. Under Retain it only archives the copy, and reads neither Vault
// nor the claims, so that neither can block the teardown.
func (k Keeper) Retire(ctx context.Context, policy v1alpha1.DeletionPolicy) (step.Result, error) {
	retireCopy := func() (step.Result, error) {
		if policy == v1alpha1.DeletionPolicyDelete {
			return k.owned().Remove(ctx, k.copySecret(nil))
		}
		return k.wholeRecord().Archive().Stow(ctx, k.copySecret(nil))
	}
	if policy == v1alpha1.DeletionPolicyRetain {
		return retireCopy()
	}
	return step.Sequence(func() (step.Result, error) { return k.retireAll(ctx, policy) }, retireCopy)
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
	for _, name := range slices.Sorted(maps.Keys(record.claims)) {
		result, err := k.retire(ctx, record, name, policy)
		total.Add(result)
		total.Waiting = cmp.Or(result.Waiting, total.Waiting)
		if !failed.add(ctx, k.Vault, err) {
			break
		}
	}
	return total, failed.summary()
}

// retire takes a destroyed secret off the record. An archived secret stays on it, for a recreated object.
func (k Keeper) retire(
	ctx context.Context, record *record, name string, policy v1alpha1.DeletionPolicy,
) (result step.Result, err error) {
	ours, folder := record.claims[name], k.folder()
	if ours.Folder != k.Folder {
		return result, nil // The claim is from a same-named object in another Tenant, which vanished with no teardown.
	}
	folder.Mount = ours.Mount
	policy = ours.Limit(policy, k.Adopt)
	// Skip a secret that is already archived in another Vault, so that two Vaults can be retired one after the other.
	if policy == v1alpha1.DeletionPolicyArchive && ours.Archived != nil && !folder.MatchesVault(ours.Claim) {
		return result, nil
	}
	found, err := folder.Read(ctx, name)
	if err != nil {
		return result, err
	}
	history, err := folder.History(ctx, name)
	if err != nil {
		return result, err
	}
	switch stands, err := folder.ClaimValid(ctx, ours.Claim, history); {
	case err != nil:
		return result, err
	case !stands && !folder.MatchesVault(ours.Claim):
		return result, folder.Pinned(name, ours.Claim)
	case !stands:
		vault.WarnLeft(&result, path.Join(folder.Mount, folder.Path), []string{name})
		return result, record.set(ctx, name, claim{})
	case ours.awaitsWrite(found):
		return step.AwaitLanding(folder.Describe(name), ours.LandsBy), nil
	}
	// The claim is saved with what was just settled, because the teardown removes the evidence.
	archived := ours.Archived
	ours.Claim = folder.ClaimOn(name, ours.Claim)
	ours.CreatedAt, ours.Archived = history.CreatedAt, archived
	if policy == v1alpha1.DeletionPolicyDelete {
		return destroy(ctx, record, folder, history, ours)
	}
	ours.NoteArchive(history)
	if err := record.set(ctx, name, ours); err != nil {
		return result, err
	}
	return folder.Archive(ctx, history)
}

func destroy(
	ctx context.Context, record *record, folder vault.Folder, secret vault.History, ours claim,
) (result step.Result, err error) {
	if secret.Exists() {
		if err = record.set(ctx, secret.Name, ours); err != nil {
			return result, err
		}
		if result, err = folder.Destroy(ctx, secret.Name); err != nil {
			return result, err
		}
	}
	if folder.Step.DryRun {
		return result, nil // The secret is still there, and the plan's next step must not take it for someone else's.
	}
	return result, record.set(ctx, secret.Name, claim{})
}
