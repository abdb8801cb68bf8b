package convert

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStoreWithAPasswordKeepsTrustManagersProfile(t *testing.T) {
	for given, want := range map[string]string{
		`password: changeit`:                     `{"key":"a.p12","password":"changeit","profile":"LegacyRC2"}`,
		`password: changeit, profile: LegacyDES`: `{"key":"a.p12","password":"changeit","profile":"LegacyDES"}`,
		`password: ""`:                           `{"key":"a.p12"}`,
	} {
		result := convertAll(
			t,
			old("trust.cert-manager.io/v1alpha1", "Bundle", "", "b", `sources: [{useDefaultCAs: true}],
			target: {configMap: {key: a.pem}, additionalFormats: {pkcs12: {key: a.p12, `+given+`}}}`),
		)
		assert.Contains(t, encoded(t, result.Objects), `"pkcs12":`+want)
	}
}
