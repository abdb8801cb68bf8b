package secrets

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/plan"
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
			result, err = k.observe(ctx, e)
			total.Add(result)
		}
		if err == nil {
			entries = append(entries, e)
		} else if !failed.add(ctx, k.Vault, err) {
			return total, failed.summary()
		}
	}
	for _, path := range k.leftovers(record.claims, wanted) {
		result, err := k.pruneLeftover(ctx, record, path)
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

// observe reads an entry's secret and its fromSecret. To read a secret that Pawl may take over, it undeletes it.
func (k Keeper) observe(ctx context.Context, e *entry) (step.Result, error) {
	return step.Sequence(
		func() (step.Result, error) { return k.find(ctx, e) },
		func() (step.Result, error) { return step.Result{}, k.readSource(ctx, e) },
		func() (step.Result, error) {
			if e.ours {
				return step.Result{}, nil
			}
			return k.folder().PrepareTakeover(ctx, &e.found, k.Adopt)
		},
	)
}

// find reads the secret, checks whether the claim is for it, and restores what was archived or has expired.
func (k Keeper) find(ctx context.Context, e *entry) (undeleted step.Result, err error) {
	folder := k.folder()
	if e.found, err = folder.Read(ctx, e.Path); err != nil || !folder.MatchesPath(e.claim.Claim) {
		return undeleted, err
	}
	e.ours = folder.Confirmed(e.claim.Claim) && e.found.IsAt(e.claim.Seen) && e.claim.Archived == nil
	if e.ours && !e.found.IsDeleted() {
		return undeleted, nil
	}
	history, err := folder.History(ctx, e.Path)
	if err != nil {
		return undeleted, err
	}
	e.rewound = !history.Follows(e.claim.Seen, e.claim.CreatedAt)
	e.ours, err = folder.ClaimValid(ctx, e.claim.Claim, history)
	if !e.ours {
		return undeleted, err
	}
	return folder.Restore(ctx, &e.found, history, e.claim.Archived[e.Path])
}

// decide settles each secret's owner and values. It saves generated values in the copy before Vault gets any.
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
	hasPast := func(e *entry) bool { return e.found.Exists() || e.claim.Folder != "" }
	isFirst := k.Step.Target.New && !k.Step.DryRun && !slices.ContainsFunc(generating, hasPast)
	result, err := k.editCopy(ctx, isFirst, func(copied copyData) {
		holds = step.Result{}
		for _, e := range generating {
			var hold step.Result
			hold, e.err = k.settle(ctx, e, copied)
			holds.Add(hold)
		}
	})
	for _, e := range generating {
		e.err = cmp.Or(err, e.err)
		maps.Copy(e.values, e.generated)
	}
	result.Add(holds)
	return result
}

// admit returns a conflict if the secret is someone else's, and may not be adopted.
func (k Keeper) admit(e *entry, copied copyData) error {
	// A matching generated value proves ownership, since only Pawl knew it. Others may know a Kubernetes Secret's
	// values, so those count only together with a claim on the same path under another Vault address.
	knewValue := slices.ContainsFunc(generatedKeys(e.VaultSecret), func(key string) bool {
		value := string(copied[k.copyKey(e.Path, key)])
		if slices.Contains(e.rotated, key) {
			value = string(copied[k.copyKey(e.Path, previousOf(key))])
		}
		return value != "" && e.found.Data[key] == value
	})
	migrated := k.folder().MatchesPath(e.claim.Claim) && len(e.taken) > 0 &&
		!slices.ContainsFunc(e.taken, func(key string) bool { return e.found.Data[key] != e.values[key] })
	e.adopting = e.found.Data != nil && !e.ours && !knewValue && !migrated
	if e.adopting && !k.Adopt {
		return k.folder().Conflict(e.Path)
	}
	return nil
}

// Stored is what a step passes on of a secret.
type Stored struct {
	// Values are those of Pawl's keys.
	Values keyring.Keys
	// RotatedAt is the time of the last rotation, or "" before the first.
	RotatedAt string
}

// SyncOne is Sync for one secret.
func (k Keeper) SyncOne(ctx context.Context, wanted v1alpha1.VaultSecret) (Stored, step.Result, error) {
	if k.Vault == nil {
		return Stored{}, step.Result{}, vault.NotConfigured()
	}
	record, err := k.loadRecord(ctx)
	if err != nil {
		return Stored{}, step.Result{}, err
	}
	e := &entry{VaultSecret: wanted, claim: record.claims[wanted.Path], values: keyring.Keys{}}
	e.taken = slices.Sorted(maps.Keys(k.Given))
	maps.Copy(e.values, k.Given)
	total, err := k.observe(ctx, e)
	if err != nil {
		return Stored{}, total, err
	}
	total.Add(k.decide(ctx, []*entry{e}))
	if e.err != nil {
		return Stored{}, total, e.err
	}
	stored, err := k.store(ctx, record, e)
	total.Add(stored)
	return Stored{e.values, k.rotatedAt(e)}, total, err
}

func (k Keeper) rotatedAt(e *entry) string {
	switch {
	case e.rotation.At.IsZero():
		return ""
	case k.Step.DryRun && e.rotation.Count > k.recordedRotation(e).Count:
		return plan.Unknown // A plan must read the same a moment later, or no approval would fit it.
	}
	return e.rotation.At.Format(time.RFC3339)
}

// partOf tells the record entries and the copies of one object's keepers apart.
func (k Keeper) partOf(name string) string {
	if k.Part == "" {
		return name
	}
	return name + "." + k.Part
}

// HasLeftovers reports whether Sync has work to do even if no secret is wanted. It takes the entries of the record.
func (k Keeper) HasLeftovers(recorded map[string]string) bool {
	var all claims
	return json.Unmarshal([]byte(recorded[RecordEntry]), &all) == nil && len(k.leftovers(all, nil)) > 0
}

// leftovers returns the secrets that are no longer wanted, and are archived or hold copied keys.
func (k Keeper) leftovers(all claims, wanted []v1alpha1.VaultSecret) []string {
	folder := k.folder()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool {
		c := all[path]
		return !folder.MatchesPath(c.Claim) || c.Archived == nil && len(c.Taken) == 0 ||
			slices.ContainsFunc(wanted, func(secret v1alpha1.VaultSecret) bool { return secret.Path == path })
	})
}

// pruneLeftover restores a leftover that is archived, and removes the keys that were copied to it.
func (k Keeper) pruneLeftover(ctx context.Context, record *record, path string) (step.Result, error) {
	e := &entry{VaultSecret: v1alpha1.VaultSecret{Path: path}, claim: record.claims[path]}
	total, err := k.find(ctx, e)
	if err != nil || !e.ours {
		return total, err
	}
	stored, err := k.store(ctx, record, e)
	total.Add(stored)
	return total, err
}
