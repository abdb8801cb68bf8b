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

// Sync makes Vault hold the wanted secrets. One that fails does not stop the others.
// A secret that is no longer wanted loses the keys that were copied to it. The rest of it stays until Retire.
func (k Keeper) Sync(ctx context.Context, wanted []v1alpha1.VaultSecret) (total step.Result, err error) {
	if k.Vault == nil {
		return total, vault.NotConfigured()
	}
	record, err := k.loadRecord(ctx)
	if err != nil {
		return total, err
	}
	var failed failures
	var entries []*entry
	for i, secret := range wanted {
		e := &entry{VaultSecret: secret, claim: record.claims[secret.Path], values: keyring.Keys{}}
		if err = k.validate(secret, wanted[:i]); err == nil {
			var result step.Result
			result, err = k.look(ctx, e)
			total.Add(result)
		}
		if err == nil {
			entries = append(entries, e)
		} else if !failed.add(ctx, k.Vault, err) {
			return total, failed.summary()
		}
	}
	for _, path := range k.leftovers(record.claims, wanted) {
		result, err := k.tidy(ctx, record, path)
		total.Add(result)
		if !failed.add(ctx, k.Vault, err) {
			return total, failed.summary()
		}
	}
	total.Add(k.decide(ctx, entries))
	for _, e := range entries {
		if err = e.err; err == nil {
			var result step.Result
			result, err = k.store(ctx, record, e)
			total.Add(result)
		}
		if !failed.add(ctx, k.Vault, err) {
			break
		}
	}
	return total, failed.summary()
}

// look reads all that decides about an entry but the copy. To that end it undeletes a secret that is Pawl's to take.
func (k Keeper) look(ctx context.Context, e *entry) (step.Result, error) {
	return step.Sequence(
		func() (step.Result, error) { return k.find(ctx, e) },
		func() (step.Result, error) { return step.Result{}, k.take(ctx, e) },
		func() (step.Result, error) {
			if e.ours {
				return step.Result{}, nil
			}
			undeleted, err := k.folder().PrepareTakeover(ctx, e.found, k.Adopt)
			if err != nil {
				return undeleted, err
			}
			return undeleted, k.reread(ctx, e, undeleted)
		},
	)
}

// find reads the secret, settles whether the claim is for it, and brings back what a teardown has hidden of it.
func (k Keeper) find(ctx context.Context, e *entry) (undeleted step.Result, err error) {
	folder := k.folder()
	if e.found, err = folder.Read(ctx, e.Path); err != nil || !folder.MatchesPath(e.claim.Claim) {
		return undeleted, err
	}
	e.ours = folder.Confirmed(e.claim.Claim) && e.found.IsAt(e.claim.Seen) && e.claim.Archived == nil
	if e.ours {
		return undeleted, nil
	}
	history, err := folder.History(ctx, e.Path)
	if err != nil {
		return undeleted, err
	}
	e.rewound = !history.Follows(e.claim.Seen, e.claim.CreatedAt)
	if e.ours, err = folder.ClaimValid(ctx, e.claim.Claim, history); !e.ours {
		return undeleted, err
	}
	if undeleted, err = folder.Unarchive(ctx, history, e.claim.Archived[e.Path]); err != nil {
		return undeleted, err
	}
	return undeleted, k.reread(ctx, e, undeleted)
}

func (k Keeper) reread(ctx context.Context, e *entry, undeleted step.Result) (err error) {
	if len(undeleted.Changes) > 0 {
		e.found, err = k.folder().Read(ctx, e.Path)
		e.unread = k.Step.DryRun && e.found.Data == nil
	}
	return err
}

// decide settles whose each secret is and what it shall hold, and has the generated values in the copy before Vault gets any.
func (k Keeper) decide(ctx context.Context, entries []*entry) step.Result {
	var generating []*entry
	for _, e := range entries {
		if len(e.Generate) > 0 {
			generating = append(generating, e)
		} else {
			e.err = k.admit(e, nil)
		}
	}
	if len(generating) == 0 {
		return step.Result{}
	}
	var holds step.Result
	result, err := k.editCopy(ctx, func(copied copyData) {
		holds = step.Result{}
		for _, e := range generating {
			var values keyring.Keys
			if e.err = k.admit(e, copied); e.err == nil {
				var hold step.Result
				hold, e.err = k.holdIfRewound(ctx, e, copied)
				holds.Add(hold)
			}
			if e.err == nil {
				values, e.err = k.generate(e, copied)
			}
			maps.Copy(e.values, values)
			for key, value := range values {
				copied[k.copyKey(e.Path, key)] = []byte(value)
			}
		}
	})
	if err != nil {
		for _, e := range generating {
			e.err = err
		}
	}
	result.Add(holds)
	return result
}

// admit returns a conflict if the secret is someone else's, and may not be adopted.
func (k Keeper) admit(e *entry, copied copyData) error {
	// Only Pawl knew a generated value. Others may know a Secret's, so those count only beside a claim under another address.
	knewValue := slices.ContainsFunc(generatedKeys(e.VaultSecret), func(key string) bool {
		value := string(copied[k.copyKey(e.Path, key)])
		return value != "" && e.found.Data[key] == value
	})
	migrated := k.folder().MatchesPath(e.claim.Claim) && len(e.taken) > 0 &&
		!slices.ContainsFunc(e.taken, func(key string) bool { return e.found.Data[key] != e.values[key] })
	if e.adopting = e.found.Data != nil && !e.ours && !knewValue && !migrated; e.adopting && !k.Adopt {
		return k.folder().Conflict(e.Path)
	}
	return nil
}
