package secrets

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/keyring"
	"pawl.dev/pawl/internal/step"
)

// Sync makes Vault hold the wanted secrets. One that fails does not stop the others.
// A secret that is no longer wanted stays as it is, and on the record, until Retire.
func (k Keeper) Sync(ctx context.Context, wanted []v1alpha1.VaultSecret) (step.Result, error) {
	if len(wanted) == 0 {
		return step.Result{}, nil
	}
	if k.Vault == nil {
		return step.Result{}, vault.NotConfigured()
	}
	record, err := k.loadRecord(ctx)
	if err != nil {
		return step.Result{}, err
	}
	var failed failures
	var entries []*entry
	for i, secret := range wanted {
		e := &entry{VaultSecret: secret, claim: record.claims[secret.Path], values: keyring.Keys{}}
		if err = k.validate(secret, wanted[:i]); err == nil {
			err = k.look(ctx, e)
		}
		if err == nil {
			entries = append(entries, e)
		} else if !failed.add(ctx, k.Vault, err) {
			return step.Result{}, failed.summary()
		}
	}
	total := k.decide(ctx, entries)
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

// look reads all that decides about an entry but the copy.
func (k Keeper) look(ctx context.Context, e *entry) (err error) {
	if err := k.take(ctx, e); err != nil {
		return err
	}
	folder := k.folder()
	if e.found, err = folder.Read(ctx, e.Path); err != nil {
		return err
	}
	if e.ours = folder.Holds(e.claim.Claim); !e.ours && folder.Names(e.claim.Claim) {
		e.ours, err = recognises(ctx, folder, e.Path, e.claim)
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
	result, err := k.editCopy(ctx, func(copied copyData) {
		for _, e := range generating {
			var values keyring.Keys
			if e.err = k.admit(e, copied); e.err == nil {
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
	return result
}

// admit returns a conflict if the secret is someone else's, and may not be adopted.
func (k Keeper) admit(e *entry, copied copyData) error {
	// Only Pawl knew a generated value. Others may know a Secret's, so those count only beside a claim under another address.
	knewValue := slices.ContainsFunc(generatedKeys(e.VaultSecret), func(key string) bool {
		value := string(copied[k.copyKey(e.Path, key)])
		return value != "" && e.found.Data[key] == value
	})
	migrated := k.folder().Names(e.claim.Claim) && len(e.taken) > 0 &&
		!slices.ContainsFunc(e.taken, func(key string) bool { return e.found.Data[key] != e.values[key] })
	if e.adopting = e.found.Data != nil && !e.ours && !knewValue && !migrated; e.adopting && !k.Adopt {
		return k.folder().Conflict(e.Path)
	}
	return nil
}
