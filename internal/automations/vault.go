package automations

import (
	"maps"
	"slices"

	"pawl.dev/pawl/internal/core/keyring"
)

// OutRotatedAt is the output of a vaultSecret step with the time of its last rotation. It is "" before the first.
const OutRotatedAt = "rotatedAt"

// vaultKeys returns the keys that a vaultSecret step names.
func (s *Step) vaultKeys() []string {
	return slices.Concat(s.VaultSecret.Generate, slices.Sorted(maps.Keys(s.VaultSecret.Data)))
}

// vaultSecretNames adds the keys for the values from before the last rotation.
func (s *Step) vaultSecretNames() []string {
	names := s.vaultKeys()
	for _, key := range s.VaultSecret.Generate {
		if previous := key + keyring.PreviousSuffix; !slices.Contains(names, previous) {
			names = append(names, previous)
		}
	}
	return names
}

func (s *Step) checkRotation() error {
	period, err := keyring.ParsePeriod(string(s.VaultSecret.RotateEvery))
	if err != nil {
		return invalid(s.Place("vaultSecret.rotateEvery"), "%v", err)
	}
	if period > 0 && s.Once != "" {
		return invalid(s.Place("once"), "it would keep rotateEvery from rotating: remove one of the two")
	}
	for _, key := range s.VaultSecret.Generate {
		if previous := key + keyring.PreviousSuffix; period > 0 && slices.Contains(s.vaultKeys(), previous) {
			return invalid(s.Place("vaultSecret"),
				"rotateEvery needs the key %q for the value that %q had before: rename one", previous, key)
		}
	}
	return nil
}
