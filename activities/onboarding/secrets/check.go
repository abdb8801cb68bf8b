package secrets

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Check returns the faults that Sync would find in an owner's entries before it calls Vault.
func Check(owner object.Ref, wanted []v1alpha1.VaultSecret) (errs []error) {
	k := Keeper{Step: step.Input{Target: step.Target{Ref: owner}}}
	for i, secret := range wanted {
		if err := k.validate(secret, wanted[:i]); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}
