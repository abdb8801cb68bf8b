package trust

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/certs"
)

const oddPassword = `p a$s"w\o'rd~`

var oddlyNamed = certs.CA("İstanbul Ω 🔐\x00\n"+strings.Repeat("é", 400), epoch)

func TestStoresAreStableAndOpenWithTheirPasswordAlone(t *testing.T) {
	for profile := range profiles {
		data := newFixture(t, one.PEM+oddlyNamed.PEM).withStores(oddPassword, profile).build().Data
		assert.Equal(t, data, newFixture(t, oddlyNamed.PEM+one.PEM).withStores(oddPassword, profile).build().Data,
			profile)
		assert.NotContains(t, string(data[keyManifest]), "p a$s")

		certificates, err := pkcs12.DecodeTrustStore(data[keyPKCS12], oddPassword)
		require.NoError(t, err, profile)
		assert.ElementsMatch(t, [][]byte{one.DER, oddlyNamed.DER}, rawOf(certificates), profile)
		_, err = pkcs12.DecodeTrustStore(data[keyPKCS12], "another")
		assert.ErrorIs(t, err, pkcs12.ErrIncorrectPassword, profile)
		assert.Error(t, keystore.New().Load(bytes.NewReader(data[keyJKS]), []byte("another")))
	}
}

func TestStoresWithoutAPassword(t *testing.T) {
	data := newFixture(t, one.PEM).withStores("", "Modern2023").build().Data
	assert.True(t, bytes.Contains(data[keyPKCS12], one.DER), "it is not encrypted")
	store := keystore.New()
	require.NoError(t, store.Load(bytes.NewReader(data[keyJKS]), []byte("changeit")))
	assert.Equal(t, []string{digest(one.DER)[:8] + "|cn=one"}, store.Aliases())
}

func TestNamesakesWhoseFingerprintsBeginAlikeAreBothStored(t *testing.T) {
	certificates, err := read([]byte(one.PEM + certs.CA("one", epoch).PEM))
	require.NoError(t, err)
	encoded, err := pool{"12345678aa": certificates[0], "12345678bb": certificates[1]}.jks(v1alpha1.JKSFormat{})
	require.NoError(t, err)
	store := keystore.New()
	require.NoError(t, store.Load(bytes.NewReader(encoded), []byte("changeit")))
	assert.Len(t, store.Aliases(), 2)
}

// runOn runs a tool with the path of the store as its last argument.
func runOn(t *testing.T, store []byte, tool string, arguments ...string) string {
	if _, err := exec.LookPath(tool); err != nil {
		t.Skip(tool, "is not installed")
	}
	path := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.WriteFile(path, store, 0o600))
	output, err := exec.CommandContext(t.Context(), tool, append(arguments, path)...).CombinedOutput()
	if bytes.Contains(output, []byte("unable to load provider legacy")) {
		t.Skip("this OpenSSL has no RC2")
	}
	require.NoError(t, err, "%s", output)
	return strings.ReplaceAll(string(output), "\r", "")
}

func TestKeytoolAndOpenSSLReadTheStores(t *testing.T) {
	check := func(name string, store []byte, tool string, arguments ...string) {
		t.Run(tool+" "+name, func(t *testing.T) {
			output := runOn(t, store, tool, arguments...)
			assert.Contains(t, output, one.PEM)
			assert.Contains(t, output, oddlyNamed.PEM)
		})
	}
	for profile, password := range map[string]string{"LegacyRC2": oddPassword, "LegacyDES": oddPassword, "Modern2023": oddPassword, "": ""} {
		data := newFixture(t, one.PEM+oddlyNamed.PEM).withStores(password, profile).build().Data
		keytool := []string{"-list", "-rfc", "-storepass", password, "-keystore"}
		openssl := []string{"pkcs12", "-nokeys", "-passin", "pass:" + password, "-in"}
		if profile == "LegacyRC2" {
			openssl = append([]string{"pkcs12", "-legacy"}, openssl[1:]...)
			check("JKS", data[keyJKS], "keytool", keytool...)
		}
		check("PKCS12 "+profile, data[keyPKCS12], "keytool", keytool...)
		check("PKCS12 "+profile, data[keyPKCS12], "openssl", openssl...)
	}
}

func TestOpenSSLReadsAStoreWithAPasswordAndNoProfile(t *testing.T) {
	f := newFixture(t, one.PEM).withStores(oddPassword, "")
	modern := newFixture(t, one.PEM).withStores(oddPassword, "Modern2023").build()
	assert.Equal(t, modern, f.build(), "the profile is in the stamp too, so a store of another default is rebuilt")
	assert.Empty(t, f.bundle.Spec.Target.AdditionalFormats.PKCS12.Profile, "the spec must stay as it is")
	arguments := []string{"pkcs12", "-nokeys", "-passin", "pass:" + oddPassword, "-in"}
	assert.Contains(t, runOn(t, f.prototype.Data[keyPKCS12], "openssl", arguments...), one.PEM)
}
