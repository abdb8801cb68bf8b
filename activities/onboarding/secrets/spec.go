package secrets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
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
		return invalid(path, "has an unusable path: between slashes use letters, digits, '_', '-' and '.', "+
			`and neither "." nor ".." alone`)
	case kind == object.Tenant.Name && strings.Contains(path, "/"):
		return invalid(path, "lies in a folder, and those of a Tenant are its Clusters': use a path without '/'")
	case kind == object.Cluster.Name && path == onboarding.VaultTokenSecret:
		return invalid(path, "is where the Cluster's token is stored: use another path")
	case slices.ContainsFunc(earlier, func(other v1alpha1.VaultSecret) bool { return other.Path == path }):
		return invalid(path, "is there twice: join the two entries")
	}
	if _, err := keyring.ParsePeriod(string(wanted.RotateEvery)); err != nil {
		return invalid(path, "has an unusable rotateEvery: %v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.Generate)) {
		_, publicTaken := wanted.Generate[key+publicSuffix]
		switch keyType := wanted.Generate[key]; {
		case !isPlain(key) || len(key) > maxKeyLength:
			return invalid(path, "generates the key %q: name it with up to %d letters, digits, '_', '-' and '.'",
				key, maxKeyLength)
		case generators[keyType] == nil:
			return invalid(path, "generates the key %q as %q: use Password, Token or SSHKey", key, keyType)
		case keyType == v1alpha1.GeneratedSSHKey && publicTaken:
			return invalid(path, "generates the key %q, which is also the public half of %q: rename one",
				key+publicSuffix, key)
		}
	}
	return nil
}

// generatedKeys returns the keys that an entry generates, in order, with the public halves of SSH keys.
func generatedKeys(wanted v1alpha1.VaultSecret) (keys []string) {
	for key, keyType := range wanted.Generate {
		keys = append(keys, key)
		if keyType == v1alpha1.GeneratedSSHKey {
			keys = append(keys, key+publicSuffix)
		}
	}
	slices.Sort(keys)
	return keys
}

// readSource reads the values of the entry's fromSecret.
func (k Keeper) readSource(ctx context.Context, e *entry) error {
	from := e.FromSecret
	if from == nil {
		return nil
	}
	ref := object.Ref{Kind: "Secret", Namespace: cmp.Or(from.Namespace, k.Settings.SystemNamespace), Name: from.Name}
	if !slices.Contains(k.Settings.CredentialNamespaces(), ref.Namespace) {
		return invalid(e.Path, "names the namespace %s, where Pawl may not read Secrets: move the Secret to %s, "+
			"or add its namespace to --secret-namespaces", ref.Namespace, k.Settings.SystemNamespace)
	}
	source, err := k.Kube.ReadSource(ctx, ref)
	if err != nil {
		return err
	}
	if source == nil {
		return step.Permanent("SecretNotFound",
			"%s does not exist: create it, or correct fromSecret of spec.secrets[%q]", ref, e.Path)
	}
	tenant, _, _ := strings.Cut(k.Folder, "/")
	guard := NewGuard(k.Kube, k.Vault, k.Settings, k.Step.Target.Ref, tenant)
	if err := guard.Check(ctx, source, fmt.Sprintf("fromSecret of spec.secrets[%q]", e.Path)); err != nil {
		return err
	}
	e.taken = from.Keys
	if len(e.taken) == 0 {
		e.taken = slices.Sorted(maps.Keys(source.Data))
	}
	generated := generatedKeys(e.VaultSecret)
	for _, key := range e.taken {
		value, present := source.Data[key]
		switch {
		case !present:
			return step.Permanent("SecretKeyNotFound",
				"%s has no key %q: add it, or take it out of fromSecret.keys of spec.secrets[%q]", ref, key, e.Path)
		case !utf8.Valid(value):
			return step.Permanent(reasonValue, "the key %q of %s is not UTF-8, and Vault stores only text: "+
				"encode it, as in base64, or list the other keys in fromSecret.keys of spec.secrets[%q]",
				key, ref, e.Path)
		case slices.Contains(generated, key):
			return invalid(e.Path, "both generates the key %q and takes it from %s: "+
				"rename it, or list the other keys in fromSecret.keys", key, ref)
		}
		e.values[key] = string(value)
	}
	return nil
}
