package trust

import (
	"bytes"
	"cmp"
	"crypto/sha3"
	"strings"
	"unicode"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	defaultJKSPassword = "changeit"
	defaultProfile     = "Modern2023"
	aliasDigits        = 8
	maxAliasSubject    = 500
)

var profiles = map[string]*pkcs12.Encoder{
	"LegacyRC2": pkcs12.LegacyRC2, "LegacyDES": pkcs12.LegacyDES, "Modern2023": pkcs12.Modern2023,
}

// formatsOf fills in the profile, so that a prototype that was built with another default is built again.
func formatsOf(target v1alpha1.BundleTarget) v1alpha1.BundleFormats {
	formats := *cmp.Or(target.AdditionalFormats, &v1alpha1.BundleFormats{}).DeepCopy()
	if store := formats.PKCS12; store != nil && store.Password != "" {
		store.Profile = cmp.Or(store.Profile, defaultProfile)
	}
	return formats
}

func checkFormats(formats v1alpha1.BundleFormats) error {
	if jks := formats.JKS; jks != nil {
		if err := checkPassword("jks", jks.Password); err != nil {
			return err
		}
	}
	if formats.PKCS12 == nil {
		return nil
	}
	if profiles[cmp.Or(formats.PKCS12.Profile, defaultProfile)] == nil {
		return step.Permanent(reasonInvalidSpec, "spec.target.additionalFormats.pkcs12.profile is unknown: "+
			"use LegacyRC2, LegacyDES or Modern2023")
	}
	return checkPassword("pkcs12", formats.PKCS12.Password)
}

func checkPassword(format, password string) error {
	if strings.ContainsFunc(password, func(r rune) bool { return r < ' ' || r > '~' }) {
		return step.Permanent(reasonInvalidSpec, "spec.target.additionalFormats.%s.password holds a line end or "+
			"another character outside printable ASCII, with which not every reader could open the store: take it out",
			format)
	}
	return nil
}

// entries returns the certificates in order, each under an alias of its own that both kinds of store can hold.
func (p pool) entries() []pkcs12.TrustStoreEntry {
	var entries []pkcs12.TrustStoreEntry
	var previous string
	for _, fingerprint := range p.fingerprints() {
		id := fingerprint[:aliasDigits]
		if strings.HasPrefix(previous, id) {
			id = fingerprint // Of two entries with one alias, a store keeps one.
		}
		subject := strings.Map(func(r rune) rune {
			if r > 0xFFFF || !unicode.IsPrint(r) {
				return '?'
			}
			return r
		}, p[fingerprint].Subject.String())
		alias := id + "|" + text.Line(subject, maxAliasSubject)
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: p[fingerprint], FriendlyName: alias})
		previous = fingerprint
	}
	return entries
}

func (p pool) jks(format v1alpha1.JKSFormat) ([]byte, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	for _, entry := range p.entries() {
		trusted := keystore.TrustedCertificateEntry{
			CreationTime: entry.Cert.NotBefore,
			Certificate:  keystore.Certificate{Type: "X.509", Content: entry.Cert.Raw},
		}
		if err := store.SetTrustedCertificateEntry(entry.FriendlyName, trusted); err != nil {
			return nil, err
		}
	}
	var encoded bytes.Buffer
	err := store.Store(&encoded, []byte(cmp.Or(format.Password, defaultJKSPassword)))
	return encoded.Bytes(), err
}

func (p pool) pkcs12(format v1alpha1.PKCS12Format) ([]byte, error) {
	encoder := pkcs12.Passwordless
	if format.Password != "" {
		encoder = profiles[format.Profile]
	}
	// Salts derived from the content keep the bytes stable. Anyone can read the salts, so the password is no input.
	salts := sha3.NewSHAKE128()
	_, _ = salts.Write(p.pem()) // Writing to a hash never fails.
	return encoder.WithRand(salts).EncodeTrustStoreEntries(p.entries(), format.Password)
}
