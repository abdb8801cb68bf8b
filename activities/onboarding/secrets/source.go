package secrets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// take reads the entry's Kubernetes Secret, for its values.
func (k Keeper) take(ctx context.Context, e *entry) error {
	from := e.FromSecret
	if from == nil {
		return nil
	}
	ref := object.Ref{Kind: "Secret", Namespace: cmp.Or(from.Namespace, k.Settings.SystemNamespace), Name: from.Name}
	if !slices.Contains(k.Settings.CredentialNamespaces(), ref.Namespace) {
		return invalid(e.Path, "names the namespace %s, where Pawl may not read Secrets: move the Secret to %s, or add its namespace to --secret-namespaces",
			ref.Namespace, k.Settings.SystemNamespace)
	}
	source, err := k.Kube.ReadSource(ctx, ref)
	if err != nil {
		return err
	}
	if source == nil {
		return step.Permanent("SecretNotFound", "%s does not exist: create it, or correct fromSecret of spec.secrets[%q]", ref, e.Path)
	}
	tenant, _, _ := strings.Cut(k.Folder, "/")
	guard := NewGuard(k.Kube, k.Vault, k.Settings, k.Step.Target.Ref, tenant)
	if err := guard.Check(ctx, source, fmt.Sprintf("fromSecret of spec.secrets[%q]", e.Path)); err != nil {
		return err
	}
	if e.taken = from.Keys; len(e.taken) == 0 {
		e.taken = slices.Sorted(maps.Keys(source.Data))
	}
	generated := generatedKeys(e.VaultSecret)
	for _, key := range e.taken {
		value, present := source.Data[key]
		switch {
		case !present:
			return step.Permanent("SecretKeyNotFound", "%s has no key %q: add it, or take it out of fromSecret.keys of spec.secrets[%q]", ref, key, e.Path)
		case !utf8.Valid(value):
			return step.Permanent(reasonValue, "the key %q of %s is not UTF-8, and Vault stores only text: encode it, as in base64, "+
				"or list the other keys in fromSecret.keys of spec.secrets[%q]", key, ref, e.Path)
		case slices.Contains(generated, key):
			return invalid(e.Path, "both generates the key %q and takes it from %s: rename it, or list the other keys in fromSecret.keys", key, ref)
		}
		e.values[key] = string(value)
	}
	return nil
}
