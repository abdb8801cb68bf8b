// Package trust builds a Bundle's prototype from its sources, and its targets from the prototype.
// It is the only package that knows X.509.
package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

var (
	errPrivateKey = errors.New("it is a private key: remove it, or name a key that holds only certificates")

	// The parser's messages go on to quote the certificate.
	parserComplaint = regexp.MustCompile(`^x509: ([A-Za-z' ]+)`)
)

// pool holds certificates by the SHA-256 of their DER, in hex.
type pool map[string]*x509.Certificate

func poolOf(certificates []*x509.Certificate) pool {
	p := pool{}
	for _, certificate := range certificates {
		p[digest(certificate.Raw)] = certificate
	}
	return p
}

func (p pool) fingerprints() []string { return slices.Sorted(maps.Keys(p)) }

func (p pool) pem() []byte {
	var encoded []byte
	for _, fingerprint := range p.fingerprints() {
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p[fingerprint].Raw})...)
	}
	return encoded
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// isCA counts a self-issued certificate of version 1 as a root, since that version has no way to say so.
func isCA(certificate *x509.Certificate) bool {
	return certificate.IsCA || (certificate.Version == 1 && bytes.Equal(certificate.RawSubject, certificate.RawIssuer))
}

// parseCertificate returns an error that repeats nothing of der.
func parseCertificate(der []byte) (*x509.Certificate, error) {
	certificate, err := x509.ParseCertificate(withPositiveSerial(der))
	if err == nil {
		certificate.Raw = der
		return certificate, nil
	}
	if isPrivateKey(der) {
		return nil, errPrivateKey
	}
	cause := "malformed certificate"
	if match := parserComplaint.FindStringSubmatch(err.Error()); match != nil {
		cause = strings.TrimSpace(match[1])
	}
	return nil, errors.New("it is not a whole, valid certificate (" + cause + "): export it again")
}

// withPositiveSerial returns a copy that Go's parser accepts. It refuses the negative serial numbers of some old roots.
func withPositiveSerial(der []byte) []byte {
	patched := bytes.Clone(der)
	input := cryptobyte.String(patched)
	var certificate, signed, serial cryptobyte.String
	if input.ReadASN1(&certificate, asn1.SEQUENCE) && certificate.ReadASN1(&signed, asn1.SEQUENCE) &&
		signed.SkipOptionalASN1(asn1.Tag(0).Constructed().ContextSpecific()) &&
		signed.ReadASN1(&serial, asn1.INTEGER) && len(serial) > 0 && serial[0] >= 0x80 {
		serial[0] = 1
	}
	return patched
}

func isPrivateKey(der []byte) bool {
	_, pkcs8 := x509.ParsePKCS8PrivateKey(der)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(der)
	_, sec1 := x509.ParseECPrivateKey(der)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}
