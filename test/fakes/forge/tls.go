package forge

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/certs"
)

// startTLS starts the listener with a certificate from a new CA, and returns the CA's.
func startTLS(tb testing.TB, listener *httptest.Server) string {
	tb.Helper()
	expiry := time.Now().Add(24 * time.Hour)
	ca := certs.CA("CA of a fake git host", expiry)
	issuer, err := tls.X509KeyPair([]byte(ca.PEM), []byte(ca.KeyPEM))
	require.NoError(tb, err)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(tb, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, NotAfter: expiry}
	leaf, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	require.NoError(tb, err)
	listener.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: private}}}
	listener.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests fail handshakes on purpose.
	listener.StartTLS()
	return ca.PEM
}
