package trust

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	reasonInvalidSpec   = "InvalidSpec"
	reasonInvalidSource = "InvalidSource"
	reasonNotFound      = "SourceNotFound"
	reasonTooLarge      = "BundleTooLarge"
)

// Builder makes prototypes.
type Builder struct {
	Objects  Objects
	Settings settings.Settings
}

// recipe is all that decides a prototype, apart from the time and the prototype before it.
type recipe struct {
	Sources  []v1alpha1.BundleSource
	Picks    []pick
	Defaults string
	Policy   policy
	Formats  v1alpha1.BundleFormats
	Layout   layout

	// roots are the certificates whose version is in Defaults.
	roots pool
}

// Build returns the prototype that a Bundle should have. last is the present prototype, or nil. If none of its inputs
// has changed, Build returns last, and reads no source's content.
func (b Builder) Build(
	ctx context.Context, bundle *v1alpha1.Bundle, last *corev1.Secret, now time.Time,
) (*corev1.Secret, error) {
	r, err := b.recipeFor(ctx, bundle)
	if err != nil {
		return nil, err
	}
	m, intact := verify(bundle.Name, last)
	if intact && !isDue(m.Content, now) && last.Annotations[annotationBuiltFrom] == r.stamp(bundle, last.Data) {
		return last, nil
	}
	sourced, err := b.gather(ctx, bundle, r)
	if err != nil {
		return nil, err
	}
	chosen, err := r.Policy.choose(sourced, r.roots, lastSelection(bundle.Name, last), now)
	if err != nil {
		return nil, err
	}
	data, err := r.encode(bundle.Name, chosen)
	if err != nil {
		return nil, err
	}
	return newPrototype(b.Settings.SystemNamespace, PrototypeName(bundle.Name), r.stamp(bundle, data), data), nil
}

func (b Builder) recipeFor(ctx context.Context, bundle *v1alpha1.Bundle) (r recipe, err error) {
	r.Sources, r.Formats = bundle.Spec.Sources, formatsOf(bundle.Spec.Target)
	if err := checkFormats(r.Formats); err != nil {
		return r, err
	}
	if r.Layout, err = layoutOf(bundle.Spec.Target, r.Formats); err != nil {
		return r, err
	}
	if r.Policy, err = policyOf(bundle.Spec, b.Settings.Trust); err != nil {
		return r, err
	}
	if usesDefaults(bundle) {
		defaults, err := currentDefaults(b.Settings.Trust.DefaultPackage)
		if err != nil {
			return r, err
		}
		r.Defaults, r.roots = defaults.version, defaults.certificates
	}
	r.Picks, err = b.find(ctx, bundle)
	return r, err
}

// stamp ties the recipe to the data that came of it. The recipe holds passwords, so it is keyed by the Bundle's UID.
func (r recipe) stamp(bundle *v1alpha1.Bundle, data map[string][]byte) string {
	return text.KeyedHash(string(bundle.UID), []any{r, data[keyChecksums]}, 16)
}

func (r recipe) encode(bundle string, chosen selection) (map[string][]byte, error) {
	data := map[string][]byte{keyPEM: chosen.certificates.pem()}
	chosen.content.DefaultCAVersion = r.Defaults
	var errs [3]error
	m := manifest{Bundle: bundle, Layout: r.Layout, Content: chosen.content, RemovedAt: chosen.removedAt}
	data[keyManifest], errs[0] = json.Marshal(m)
	if r.Formats.JKS != nil {
		data[keyJKS], errs[1] = chosen.certificates.jks(*r.Formats.JKS)
	}
	if r.Formats.PKCS12 != nil {
		data[keyPKCS12], errs[2] = chosen.certificates.pkcs12(*r.Formats.PKCS12)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, step.Permanent("InternalError", "cannot encode the bundle: %v", err)
	}
	data[keyChecksums] = checksums(data)

	// A target holds a part of this data, so it fits if the prototype does.
	size := 0
	for _, value := range data {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		fix := "drop a format or some sources, or split the Bundle"
		if len(chosen.removedAt) > 0 {
			fix = "shorten spec.keepRemovedFor, " + fix
		}
		return nil, step.Permanent(reasonTooLarge, "the %d certificates take %d bytes in the formats asked for, "+
			"and an object holds at most %d (1 MiB): %s", len(chosen.certificates), size, corev1.MaxSecretSize, fix)
	}
	return data, nil
}
