package secrets

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
)

const reasonValue = "UnusableValue"

var generators = map[v1alpha1.GeneratedType]func() string{
	v1alpha1.GeneratedPassword: keyring.Password,
	v1alpha1.GeneratedToken:    keyring.Token,
	v1alpha1.GeneratedSSHKey: func() string {
		private, _ := keyring.SSHKey(false)
		return private
	},
}

// generate returns the value of each generated key: Vault's, else the copy's, else a new one if it never had any.
func (k Keeper) generate(e *entry, copied copyData) (keyring.Keys, error) {
	secret, values := k.folder().Describe(e.Path), keyring.Keys{}
	for _, key := range generatedKeys(e.VaultSecret) {
		if _, isText := e.found.Data[key].(string); !isText && e.found.Data[key] != nil {
			return nil, step.Permanent(reasonValue, "the key %q of %s is not a string: "+
				"store it as one and run `pawl replay %s`", key, secret, k.Step.Target.Arguments())
		}
		values[key] = cmp.Or(e.inVault(key), string(copied[k.copyKey(e.Path, key)]))
	}
	for _, key := range slices.Sorted(maps.Keys(e.Generate)) {
		hadValue := e.claim.Folder == k.Folder && slices.Contains(e.claim.Generated, key)
		if values[key] == "" && !e.found.Unread && hadValue {
			return nil, step.Permanent("DataLost", "the key %q of %s is gone, as is its copy in %s, "+
				"and Pawl generates no other in its place: restore either one or put a new value in Vault, "+
				"and run `pawl replay %s`. To have a value generated, give the key another name",
				key, secret, k.copyRef(), k.Step.Target.Arguments())
		}
		value := values.Once(key, generators[e.Generate[key]])
		if e.Generate[key] != v1alpha1.GeneratedSSHKey {
			continue
		}
		// The public key follows a private key that was changed by hand. It may end in a comment.
		public := key + publicSuffix
		if derived := keyring.SSHPublicKey(value); !strings.HasPrefix(values[public], derived) {
			values[public] = derived
		}
		if values[public] == "" {
			return nil, step.Permanent(reasonValue, "the key %q of %s is no SSH key that Pawl can read, "+
				"and is not generated again: give the key another name, or put its public half under %q "+
				"and run `pawl replay %s`", key, secret, public, k.Step.Target.Arguments())
		}
	}
	return values, nil
}
