package olm

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The keys of the Secret.
const (
	keyCertificate      = corev1.TLSCertKey
	keyPrivate          = corev1.TLSPrivateKeyKey
	keyAuthority        = "ca.crt"
	keyAuthorityPrivate = "ca.key"
)

const (
	day           = 24 * time.Hour
	servingLife   = 360 * day
	authorityLife = 3600 * day
	// skew is how far the API server's clock may be behind the worker's.
	skew = time.Hour
)

// Certificate is what a package's webhooks serve and are trusted by.
type Certificate struct {
	// Data is the content of the Secret.
	Data     map[string][]byte
	CABundle []byte
	RenewAt  time.Time
}

// Renew returns the Secret's next content. That is the present content, unless something is due, missing or broken.
//
// The authority keeps its key and name for good, and only its certificate is extended. So the caBundles from before and
// after a renewal each trust the serving certificates from both, and the order in which they arrive does not matter.
func Renew(present map[string][]byte, dnsNames []string, now time.Time) (Certificate, error) {
	authority := loadPair(present[keyAuthority], present[keyAuthorityPrivate])
	if authority != nil && !authority.IsCA {
		authority = nil
	}
	var err error
	if authority == nil || !now.Before(authority.renewAt()) {
		if authority, err = extend(authority, now); err != nil {
			return Certificate{}, fmt.Errorf("issue the webhooks' authority: %w", err)
		}
	}
	serving := loadPair(present[keyCertificate], present[keyPrivate])
	sound := serving != nil && serving.CheckSignatureFrom(authority.Certificate) == nil && now.Before(serving.renewAt())
	if sound && !sets.New(serving.DNSNames...).HasAll(dnsNames...) {
		// Until an upgrade is through, the API server still calls the old names.
		dnsNames, sound = slices.Concat(dnsNames, serving.DNSNames), false
	}
	if !sound {
		if serving, err = issue(&x509.Certificate{
			Subject: pkix.Name{CommonName: "Pawl webhook"}, DNSNames: sets.List(sets.New(dnsNames...)),
			NotBefore: now.Add(-skew), NotAfter: now.Add(servingLife),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}, nil, authority); err != nil {
			return Certificate{}, fmt.Errorf("issue the webhooks' certificate: %w", err)
		}
	}
	return Certificate{
		Data: map[string][]byte{
			keyCertificate: serving.certificatePEM, keyPrivate: serving.keyPEM,
			keyAuthority: authority.certificatePEM, keyAuthorityPrivate: authority.keyPEM,
		},
		CABundle: authority.certificatePEM,
		RenewAt:  slices.MinFunc([]time.Time{serving.renewAt(), authority.renewAt()}, time.Time.Compare),
	}, nil
}

// keyPair is a certificate with its key.
type keyPair struct {
	*x509.Certificate
	key                    crypto.Signer
	certificatePEM, keyPEM []byte
}

// loadPair returns nil unless both are readable and belong together.
func loadPair(certificatePEM, keyPEM []byte) *keyPair {
	loaded, err := tls.X509KeyPair(certificatePEM, keyPEM)
	key, signs := loaded.PrivateKey.(crypto.Signer)
	if err != nil || !signs || loaded.Leaf == nil {
		return nil
	}
	return &keyPair{loaded.Leaf, key, certificatePEM, keyPEM}
}

// renewAt leaves a third of the lifetime, in case Pawl is down when the renewal is due.
func (p *keyPair) renewAt() time.Time {
	return p.NotAfter.Add(-(p.NotAfter.Sub(p.NotBefore) - skew) / 3)
}

// extend returns the authority with a new life, or a new authority if there is none.
func extend(old *keyPair, now time.Time) (*keyPair, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Pawl webhook authority"},
		NotBefore: now.Add(-skew), NotAfter: now.Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if old == nil {
		return issue(template, nil, nil)
	}
	template.RawSubject, template.SubjectKeyId = old.RawSubject, old.SubjectKeyId
	return issue(template, old.key, nil)
}

// issue makes a key if it is given none. Without an issuer, the certificate signs itself.
func issue(template *x509.Certificate, key crypto.Signer, issuer *keyPair) (_ *keyPair, err error) {
	if key == nil {
		if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	if issuer == nil {
		issuer = &keyPair{Certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return &keyPair{certificate, key, certificatePEM, keyPEM}, err
}
