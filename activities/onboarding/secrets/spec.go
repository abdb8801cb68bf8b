package secrets

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

const (
	maxKeyLength = 128
	publicSuffix = ".pub"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

func isPlain(name string) bool { return plainName.MatchString(name) && name != "." && name != ".." }

func invalid(path, format string, args ...any) error {
	return step.Permanent("InvalidSpec", "spec.secrets[%q] "+format, append([]any{path}, args...)...)
}

// validate refuses what the schema cannot, as a template may have filled in the entry.
func (k Keeper) validate(wanted v1alpha1.VaultSecret, earlier []v1alpha1.VaultSecret) error {
	path, kind := wanted.Path, k.Step.Target.Kind
	switch {
	case slices.ContainsFunc(strings.Split(path, "/"), func(segment string) bool { return !isPlain(segment) }):
		return invalid(path, `has an unusable path: between slashes use letters, digits, '_', '-' and '.', and neither "." nor ".." alone`)
	case kind == object.Tenant.Name && strings.Contains(path, "/"):
		return invalid(path, "lies in a folder, and those of a Tenant are its Clusters': use a path without '/'")
	case kind == object.Cluster.Name && path == onboarding.VaultTokenSecret:
		return invalid(path, "is where the Cluster's token is stored: use another path")
	case slices.ContainsFunc(earlier, func(other v1alpha1.VaultSecret) bool { return other.Path == path }):
		return invalid(path, "is there twice: join the two entries")
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.Generate)) {
		_, publicTaken := wanted.Generate[key+publicSuffix]
		switch keyType := wanted.Generate[key]; {
		case !isPlain(key) || len(key) > maxKeyLength:
			return invalid(path, "generates the key %q: name it with up to %d letters, digits, '_', '-' and '.'", key, maxKeyLength)
		case generators[keyType] == nil:
			return invalid(path, "generates the key %q as %q: use Password, Token or SSHKey", key, keyType)
		case keyType == v1alpha1.GeneratedSSHKey && publicTaken:
			return invalid(path, "generates the key %q, which is also the public half of %q: rename one", key+publicSuffix, key)
		}
	}
	return nil
}

// generatedKeys returns the keys that an entry generates, in order, with the public halves of SSH keys.
func generatedKeys(wanted v1alpha1.VaultSecret) []string {
	var keys []string
	for key, keyType := range wanted.Generate {
		if keys = append(keys, key); keyType == v1alpha1.GeneratedSSHKey {
			keys = append(keys, key+publicSuffix)
		}
	}
	slices.Sort(keys)
	return keys
}
