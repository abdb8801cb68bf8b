package secrets

import (
	"context"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// holdIfRewound keeps the copy from following a Vault that went backwards, as after a restore from a snapshot.
// The copy may then be the last place with the newer values.
func (k Keeper) holdIfRewound(ctx context.Context, e *entry, copied copyData) (step.Result, error) {
	differing := slices.DeleteFunc(slices.Clone(e.claim.Generated), func(key string) bool {
		inVault, _ := e.found.Data[key].(string)
		inCopy := string(copied[k.copyKey(e.Path, key)])
		return inVault == "" || inCopy == "" || inVault == inCopy || slices.Contains(e.taken, key)
	})
	if !e.rewound || len(differing) == 0 {
		return step.Result{}, nil
	}
	target := k.Step.Target
	owner, err := k.Kube.GetObject(ctx, target.Ref)
	if err != nil {
		return step.Result{}, err
	}
	if owner == nil {
		return step.Result{}, step.Superseded()
	}
	secret := k.folder().Describe(e.Path)
	id := text.Hash(secret, e.claim.Seen.CreatedAt, e.found.WrittenAt)
	return step.Hold(owner, target.Ref, "VaultWentBack", id,
		"%s has lost version %d, as after a restore from a snapshot, and holds another value than the copy in %s. "+
			"Both are kept. To put the copy's value back, run `vault kv patch -mount=%s -remove-data=%s %s` and "+
			"`pawl replay %s`. Going ahead takes Vault's value instead, and overwrites the copy",
		secret, e.claim.Seen.Number, k.copyRef(), k.Settings.VaultMount, strings.Join(differing, " -remove-data="),
		path.Join(k.Folder, e.Path), target.Arguments())
}
