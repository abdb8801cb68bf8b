package trust

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// The keys of a prototype. All that a copy needs is in the data, because drift is watched only there.
const (
	keyPEM       = "bundle.pem"
	keyJKS       = "bundle.jks"
	keyPKCS12    = "bundle.p12"
	keyManifest  = "manifest.json"
	keyChecksums = "checksums"
)

// annotationBuiltFrom is a hash of the last build's inputs. It is no part of the data, which must stay the same when a
// source is only touched.
const annotationBuiltFrom = "pawl.dev/built-from"

// manifest is what a prototype says about its content.
type manifest struct {
	Bundle    string                 `json:"bundle"`
	Layout    layout                 `json:"layout"`
	Content   v1alpha1.BundleContent `json:"content"`
	RemovedAt map[string]time.Time   `json:"removedAt,omitempty"`
}

// PrototypeName returns the name of the Secret that a Bundle's copies are made from.
func PrototypeName(bundle string) string { return "pawl-bundle." + bundle }

// PrototypeRef names that Secret in full.
func PrototypeRef(bundle, systemNamespace string) object.Ref {
	return object.Ref{Kind: kindSecret, Namespace: systemNamespace, Name: PrototypeName(bundle)}
}

// checksums returns a line for each other key, as sha256sum writes them.
func checksums(data map[string][]byte) []byte {
	var lines []byte
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key != keyChecksums {
			lines = append(lines, checksum(data, key)...)
		}
	}
	return lines
}

func checksum(data map[string][]byte, key string) []byte {
	return fmt.Appendf(nil, "%s  %s\n", digest(data[key]), key)
}

// verify returns a prototype's manifest, and whether the prototype is unchanged since it was built for that Bundle.
func verify(bundle string, prototype *corev1.Secret) (manifest, bool) {
	m, ok := manifestOf(bundle, prototype)
	return m, ok && bytes.Equal(prototype.Data[keyChecksums], checksums(prototype.Data))
}

func manifestOf(bundle string, prototype *corev1.Secret) (m manifest, ok bool) {
	ok = prototype != nil && isIntact(prototype, keyManifest) &&
		json.Unmarshal(prototype.Data[keyManifest], &m) == nil && m.Bundle == bundle
	return m, ok
}

func isIntact(prototype *corev1.Secret, key string) bool {
	return bytes.Contains(prototype.Data[keyChecksums], checksum(prototype.Data, key))
}

// lastSelection returns what a prototype holds. Damage to its other keys does not lose the kept certificates.
func lastSelection(bundle string, prototype *corev1.Secret) selection {
	m, ok := manifestOf(bundle, prototype)
	if !ok || !isIntact(prototype, keyPEM) {
		return selection{}
	}
	certificates, err := read(prototype.Data[keyPEM])
	if err != nil {
		return selection{}
	}
	return selection{certificates: poolOf(certificates), removedAt: m.RemovedAt}
}

// SpareName returns the name of the Secret that repeats the prototype of a Bundle with keepRemovedFor.
// A kept certificate has left the sources, so the loss of one Secret must not lose it.
func SpareName(bundle string) string { return "pawl-bundle-spare." + bundle }

// LastBuilt returns the prototype, or the spare if the prototype has lost its certificates. Either may be nil.
func LastBuilt(bundle string, prototype, spare *corev1.Secret) *corev1.Secret {
	if spare != nil && lastSelection(bundle, prototype).certificates == nil {
		return spare
	}
	return prototype
}

// CopyAs returns a new Secret in the prototype's namespace, with the prototype's content.
func CopyAs(name string, prototype *corev1.Secret) *corev1.Secret {
	return newPrototype(prototype.Namespace, name, prototype.Annotations[annotationBuiltFrom], prototype.Data)
}

func newPrototype(namespace, name, builtFrom string, data map[string][]byte) *corev1.Secret {
	prototype := &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: data}
	prototype.Namespace, prototype.Name = namespace, name
	prototype.Annotations = map[string]string{annotationBuiltFrom: builtFrom}
	return prototype
}

// Status returns the fields of v1alpha1.BundleContent. Those that are unset are removed.
// It returns none for a prototype that is missing or damaged.
func Status(bundle string, prototype *corev1.Secret, now time.Time) step.Status {
	m, intact := verify(bundle, prototype)
	if !intact {
		return step.Status{}
	}
	s := v1alpha1.BundleStatus{BundleContent: m.Content}
	if isDue(m.Content, now) {
		// Only a failed build leaves the time in the past, where it would wake the Bundle to no purpose.
		s.NextChange = nil
	}
	return step.StatusOf(&s, &s.BundleContent).WithoutZeros()
}

func isDue(content v1alpha1.BundleContent, now time.Time) bool {
	return content.NextChange != nil && !now.Before(content.NextChange.Time)
}
