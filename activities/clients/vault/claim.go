package vault

import (
	"context"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Claim says, in an object's record, that a secret in Vault is Pawl's. It outlasts a teardown that keeps the secret.
type Claim struct {
	// Vault is the address at which the claim was made. At another address, the stored secret must prove the claim.
	Vault  string `json:"vault,omitempty"`
	Mount  string `json:"mount,omitempty"`
	Folder string `json:"folder,omitempty"`
	Secret string `json:"secret,omitempty"`
	// Owner is the object that last confirmed the claim. A recreated object checks the claim again.
	Owner types.UID `json:"owner,omitempty"`
	// CreatedAt tells the secret from a recreated one, and recognises it under another address of Vault.
	CreatedAt string `json:"createdAt,omitempty"`
	// Archived is what a teardown has hidden, by the name of the secret.
	Archived map[string]ArchivedVersions `json:"archived,omitempty"`
	// OverArchive is on a claim from a release that wrote over the archive of an earlier object.
	// That archive is not this object's to destroy.
	OverArchive bool `json:"overArchive,omitempty"`
	// LandsBy is when the last announced write can no longer take effect.
	LandsBy time.Time `json:"landsBy,omitzero"`
}

// OutsideID makes the claim a step.Holding.
func (c Claim) OutsideID() string {
	if c.Secret == "" {
		return ""
	}
	return Folder{Mount: c.Mount, Path: c.Folder}.OutsideID(c.Secret)
}

// AnnounceWrite turns the claim into the intent of a write that starts now.
func (c *Claim) AnnounceWrite() { c.LandsBy = step.LandsBy(callTimeout) }

// Limit returns the policy that spares an earlier object's archive, unless that was adopted.
func (c Claim) Limit(policy v1alpha1.DeletionPolicy, adopt bool) v1alpha1.DeletionPolicy {
	if policy == v1alpha1.DeletionPolicyDelete && c.OverArchive && !adopt {
		return v1alpha1.DeletionPolicyArchive
	}
	return policy
}

// OutsideID names a secret among the things that records hold. It leaves out Vault's address, which may change.
func (f Folder) OutsideID(name string) string { return "vault:" + path.Join(f.Mount, f.Path, name) }

// MatchesPath reports whether the claim is for this folder, at whichever address.
func (f Folder) MatchesPath(c Claim) bool { return c.Mount == f.Mount && c.Folder == f.Path }

// MatchesVault reports whether the claim is for this folder at this address.
func (f Folder) MatchesVault(claim Claim) bool {
	return f.MatchesPath(claim) && claim.Vault == f.Client.Identity()
}

// Confirmed reports whether the claim matches this Vault, and this very object has made or checked it.
func (f Folder) Confirmed(claim Claim) bool {
	return f.MatchesVault(claim) && claim.Owner == f.Step.Target.UID
}

// ClaimOn returns the claim that follows the earlier one when Pawl takes or keeps the named secret.
func (f Folder) ClaimOn(name string, earlier Claim) Claim {
	return Claim{
		Vault: f.Client.Identity(), Mount: f.Mount, Folder: f.Path, Secret: name,
		Owner: f.Step.Target.UID, OverArchive: f.MatchesPath(earlier) && earlier.OverArchive,
	}
}

// ClaimValid reports whether the claim is good for the secret that is there now.
func (f Folder) ClaimValid(ctx context.Context, claim Claim, now History) (bool, error) {
	same, own := now.Is(claim.CreatedAt), claim.Owner == f.Step.Target.UID
	switch {
	case !f.MatchesPath(claim), !f.MatchesVault(claim) && !same:
		return false, nil
	case same && own, !now.Exists():
		return true, nil
	case !same && !own && claim.Owner != "" && claim.CreatedAt != "":
		return false, nil // Someone wrote it after the earlier object had gone.
	}
	holder, err := f.Ledger.Holder(ctx, f.OutsideID(now.Name))
	return holder == "" && err == nil, err
}

// PrepareTakeover comes before any write to a secret that is not Pawl's. It refuses a secret of another object.
// It also refuses a deleted secret, which may be an archive, unless adopt lets it undelete the latest version.
// It then updates found.
func (f Folder) PrepareTakeover(ctx context.Context, found *Secret, adopt bool) (step.Result, error) {
	if !found.Exists() {
		return step.Result{}, nil
	}
	holder, err := f.Ledger.Holder(ctx, f.OutsideID(found.Name))
	if holder != "" {
		return step.Result{}, step.Permanent("Conflict", "%s belongs to %s, and is never adopted from there: "+
			"use another path, or run `pawl replay %s` once that object is gone",
			f.Describe(found.Name), holder, f.Step.Target.Arguments())
	}
	if err != nil || found.Data != nil {
		return step.Result{}, err
	}
	history, err := f.History(ctx, found.Name)
	if err != nil || history.AllDestroyed() {
		return step.Result{}, err
	}
	if !adopt && !history.Versions[history.Current].readable() {
		return step.Result{}, step.Permanent("Conflict", "%s exists, archived, and is not ours. "+
			"Set creationPolicy to Adopt to undelete it and keep its values, "+
			"or destroy it with `vault kv metadata delete -mount=%s %s` and run `pawl replay %s`",
			f.Describe(found.Name), f.Mount, path.Join(f.Path, found.Name), f.Step.Target.Arguments())
	}
	latest := ArchivedVersions{CreatedAt: history.CreatedAt, Versions: []int{history.Current}}
	return f.Restore(ctx, found, history, latest)
}

// Conflict returns the failure for a secret that someone else wrote.
func (f Folder) Conflict(name string) error {
	return step.NotOurs(f.Describe(name), f.Step.Target.Ref)
}

// Pinned returns the failure of a teardown that cannot show this Vault to be the claim's.
func (f Folder) Pinned(name string, claim Claim) error {
	return step.Permanent("VaultPinned", "%s was stored at %s, and %s does not hold its value: point VAULT_ADDR back "+
		"at the first", f.Describe(name), claim.Vault, f.Client.Identity())
}
