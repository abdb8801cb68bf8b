package secrets

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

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

// tidy brings back a leftover that is archived, and removes the keys that were copied to it.
func (k Keeper) tidy(ctx context.Context, record *record, path string) (step.Result, error) {
	e := &entry{VaultSecret: v1alpha1.VaultSecret{Path: path}, claim: record.claims[path]}
	total, err := k.find(ctx, e)
	if err != nil || !e.ours {
		return total, err
	}
	stored, err := k.store(ctx, record, e)
	total.Add(stored)
	return total, err
}
