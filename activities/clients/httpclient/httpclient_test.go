package httpclient_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/certs"
)

// serve redirects every request. Without a certificate it uses that of httptest.
func serve(t *testing.T, certificates ...tls.Certificate) *httptest.Server {
	server := httptest.NewUnstartedServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{Certificates: certificates}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, url, file string) (int, error) {
	authorities, err := httpclient.Secret{Data: map[string][]byte{"ca.crt": []byte(file)}}.Authorities()
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := httpclient.New(authorities.SharedTransport()).Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestAnAuthorityIsTrustedHoweverItWasSavedAndOnlyWhereItIsGiven(t *testing.T) {
	server := serve(t)
	clean := certs.Block("CERTIFICATE", server.Certificate().Raw)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for why, file := range map[string]string{
		"as it is": clean, "from Notepad": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), "from PowerShell": wide, "with Latin-1": "# Z\xfcrich\n" + clean,
	} {
		code, err := get(t, server.URL, file)
		assert.NoError(t, err, why)
		assert.Equal(t, http.StatusFound, code, why)
	}
	for _, file := range []string{"", " \n", certs.CA("another", time.Now().Add(time.Hour)).PEM} {
		_, err := get(t, server.URL, file)
		assert.ErrorContains(t, err, "unknown authority")
		assert.True(t, step.NeverSent(err))
	}
}

func TestAnExpiredCertificateReadsTheSameAtEveryAttempt(t *testing.T) {
	expired := certs.CA("expired", time.Now().Add(-time.Hour))
	pair, err := tls.X509KeyPair([]byte(expired.PEM), []byte(expired.KeyPEM))
	require.NoError(t, err)
	_, err = get(t, serve(t, pair).URL, expired.PEM)
	require.Error(t, err)
	assert.Equal(t, "tls: failed to verify certificate: x509: certificate has expired or is not yet valid",
		step.NetworkCause(err))
}
