package vault

import (
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/step"
)

// Claim says, in an object's record, that a folder in Vault or one secret in it is Pawl's.
type Claim struct {
	// Vault is where the claim holds. Under another address it takes what was stored to prove that Vault is the same.
	Vault  string `json:"vault,omitempty"`
	Mount  string `json:"mount,omitempty"`
	Folder string `json:"folder,omitempty"`
	// OverArchive is set if the place held the archive of an earlier object, which is not this one's to destroy.
	OverArchive bool `json:"overArchive,omitempty"`
	// LandsBy is when the last write that was announced can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`
}

// AnnounceWrite turns the claim into the intent of a write that starts now.
func (c *Claim) AnnounceWrite() { c.LandsBy = step.LandsBy(callTimeout) }

// Limit returns the policy that spares an earlier object's archive, unless that was adopted.
func (c *Claim) Limit(policy v1alpha1.DeletionPolicy, adopt bool) v1alpha1.DeletionPolicy {
	if policy == v1alpha1.DeletionPolicyDelete && c.OverArchive && !adopt {
		return v1alpha1.DeletionPolicyArchive
	}
	return policy
}

// Names reports whether the claim is for this folder, at whichever address.
func (f Folder) Names(claim Claim) bool { return claim.Mount == f.Mount && claim.Folder == f.Path }

// Holds reports whether the claim is for this folder at this address.
func (f Folder) Holds(claim Claim) bool { return f.Names(claim) && claim.Vault == f.Client.Identity() }

// ClaimOn returns the claim that follows the earlier one when Pawl takes the secret as it was found.
func (f Folder) ClaimOn(found Secret, earlier Claim) Claim {
	archived := found.Data == nil && found.Exists() && !f.Holds(earlier)
	return Claim{Vault: f.Client.Identity(), Mount: f.Mount, Folder: f.Path, OverArchive: archived || (f.Names(earlier) && earlier.OverArchive)}
}

// Conflict returns the failure for a secret that someone else wrote.
func (f Folder) Conflict(name string) error {
	return step.NotOurs(f.Describe(name), f.Step.Target.Ref)
}

// Pinned returns the failure of a teardown that cannot show this Vault to be the claim's.
func (f Folder) Pinned(name string, claim Claim) error {
	return step.Permanent("VaultPinned", "%s was stored at %s, and %s does not hold its value: point VAULT_ADDR back at the first",
		f.Describe(name), claim.Vault, f.Client.Identity())
}
