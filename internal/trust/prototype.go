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
)

// The keys of a prototype. All that a copy needs is in its data, because only there is drift watched.
const (
	keyPEM       = "bundle.pem"
	keyJKS       = "bundle.jks"
	keyPKCS12    = "bundle.p12"
	keyManifest  = "manifest.json"
	keyChecksums = "checksums"
)

// annotationBuiltFrom names the inputs of the last build. It is outside the data, which a touch of a source must not change.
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

// open returns the manifest of a prototype, and whether all of it is as it was built for that Bundle.
func open(bundle string, prototype *corev1.Secret) (manifest, bool) {
	m, ok := manifestOf(bundle, prototype)
	return m, ok && bytes.Equal(prototype.Data[keyChecksums], checksums(prototype.Data))
}

func manifestOf(bundle string, prototype *corev1.Secret) (m manifest, ok bool) {
	ok = prototype != nil && isIntact(prototype, keyManifest) && json.Unmarshal(prototype.Data[keyManifest], &m) == nil && m.Bundle == bundle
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
	last := selection{certificates: pool{}, removedAt: m.RemovedAt}
	last.certificates.add(certificates...)
	return last
}
