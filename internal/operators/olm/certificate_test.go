package olm_test

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/olm"
)

const host = "postcard-service.ops.svc"

// verify does what the API server does with the certificate that a pod serves.
func verify(served map[string][]byte, caBundle []byte, name string, at time.Time) error {
	pair, err := tls.X509KeyPair(served["tls.crt"], served["tls.key"])
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caBundle)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at})
	return err
}

func renew(t *testing.T, present map[string][]byte, at time.Time, names ...string) olm.Certificate {
	next, err := olm.Renew(present, names, at)
	require.NoError(t, err)
	require.True(t, next.RenewAt.After(at))
	return next
}

func TestRenewalsNeverBreakTrust(t *testing.T) {
	old := renew(t, nil, now, host)
	assert.Equal(t, now.AddDate(0, 0, 240), old.RenewAt)
	assert.NoError(t, verify(old.Data, old.CABundle, host, now.Add(-30*time.Minute)),
		"the API server's clock is behind")
	authorities := map[string]bool{}
	for old.RenewAt.Year() < now.Year()+25 {
		require.Equal(t, old, renew(t, old.Data, old.RenewAt.Add(-time.Second), host),
			"nothing is made before it is due")
		next := renew(t, old.Data, old.RenewAt, host)
		require.NotEqual(t, old.Data, next.Data)
		for _, at := range []time.Time{old.RenewAt, old.RenewAt.AddDate(0, 0, 100)} {
			require.NoError(t, verify(old.Data, next.CABundle, host, at))
			require.NoError(t, verify(next.Data, old.CABundle, host, at))
			require.NoError(t, verify(next.Data, next.CABundle, host, at))
		}
		authorities[string(next.CABundle)], old = true, next
	}
	assert.Len(t, authorities, 4)
}

func TestNewNameKeepsTheOldUntilTheNextRenewal(t *testing.T) {
	const other = "other-service.ops.svc"
	old := renew(t, nil, now, host)
	next := renew(t, old.Data, now, other)
	assert.NoError(t, verify(next.Data, old.CABundle, host, now))
	assert.NoError(t, verify(next.Data, old.CABundle, other, now))
	assert.Equal(t, next, renew(t, next.Data, now, other))
	assert.Error(t, verify(renew(t, next.Data, next.RenewAt, other).Data, old.CABundle, host, next.RenewAt))
}

func TestBrokenOrExpiredContentIsMended(t *testing.T) {
	old, stranger := renew(t, nil, now, host), renew(t, nil, now, host)
	for key := range old.Data {
		for _, content := range [][]byte{nil, []byte("junk"), stranger.Data[key]} {
			broken := maps.Clone(old.Data)
			broken[key] = content
			next := renew(t, broken, now, host)
			assert.NoError(t, verify(next.Data, next.CABundle, host, now))
			if key == "tls.crt" || key == "tls.key" {
				assert.Equal(t, old.CABundle, next.CABundle)
			}
		}
	}
	late := now.AddDate(20, 0, 0)
	next := renew(t, old.Data, late, host)
	assert.NoError(t, verify(next.Data, next.CABundle, host, late))
}
