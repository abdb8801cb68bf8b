// Package certs generates certificates for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// Certificate is self-signed, with a key of its own.
type Certificate struct {
	PEM    string
	DER    []byte
	KeyPEM string
	KeyDER []byte
}

// CA returns a new root with that common name. X.509 drops the fraction of a second from the expiry.
func CA(name string, expiry time.Time) Certificate { return generate(name, expiry, true) }

// Leaf returns a new certificate that is not a CA's.
func Leaf(name string, expiry time.Time) Certificate { return generate(name, expiry, false) }

func generate(name string, expiry time.Time, isCA bool) Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: expiry.AddDate(-20, 0, 0), NotAfter: expiry,
		BasicConstraintsValid: true, IsCA: isCA, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	if isCA {
		template.KeyUsage |= x509.KeyUsageCertSign
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	keyDER := must(x509.MarshalPKCS8PrivateKey(key))
	return Certificate{PEM: Block("CERTIFICATE", der), DER: der, KeyPEM: Block("PRIVATE KEY", keyDER), KeyDER: keyDER}
}

// Block returns content as a PEM block with that label.
func Block(label string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: content}))
}

// must panics, because only a mistake in the test can make generating fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
