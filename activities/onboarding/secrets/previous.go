package secrets

import (
	"cmp"
	"slices"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
)

func previousOf(key string) string { return key + keyring.PreviousSuffix }

// keepPrevious adds the value before to each generated key that has one: Vault's, else the copy's. Where one is needed
// before the first rotation, it is the value itself, so that whatever accepts both never accepts an empty password.
func (r *rotator) keepPrevious() error {
	needed := r.e.period > 0 || r.KeepsPrevious
	for _, key := range generatedKeys(r.e.VaultSecret) {
		name := previousOf(key)
		if r.isInSpec(name) && r.e.period == 0 || !needed && !r.knowsPrevious(key) {
			continue
		}
		if err := r.checkPrevious(key); err != nil {
			return err
		}
		r.values[name] = cmp.Or(r.e.inVault(name), r.inCopy(name), r.values[key])
	}
	return nil
}

func (r *rotator) isInSpec(key string) bool {
	return slices.Contains(generatedKeys(r.e.VaultSecret), key) || slices.Contains(r.e.taken, key)
}

// knowsPrevious reports whether Pawl has made the key for the value before, even if the record is too old to say so.
func (r *rotator) knowsPrevious(key string) bool {
	name := previousOf(key)
	return slices.Contains(r.had, name) || r.inCopy(name) != "" ||
		r.inCopy(key) != "" && r.e.inVault(name) == r.inCopy(key) && r.e.inVault(key) != r.inCopy(key)
}

// checkPrevious fails if the key for the value before is in use for something else.
func (r *rotator) checkPrevious(key string) error {
	name, secret := previousOf(key), r.folder().Describe(r.e.Path)
	switch {
	case r.isInSpec(name):
		return step.Permanent("InvalidSpec", "the key %q of %s is in the spec, and a rotation needs it for the value "+
			"that %q had before: rename one", name, secret, key)
	case r.e.found.Data[name] != nil && !r.knowsPrevious(key) && !r.Adopt:
		return step.Permanent("Conflict", "someone else wrote the key %q of %s, and a rotation needs it for the value "+
			"that %q had before: rename it and run `pawl replay %s`, or set spec.creationPolicy to Adopt",
			name, secret, key, r.Step.Target.Arguments())
	}
	return nil
}
