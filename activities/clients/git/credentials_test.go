package git_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/seeded"
)

func parse(data map[string]string) (git.Credentials, error) {
	raw := map[string][]byte{}
	for key, value := range data {
		raw[key] = []byte(value)
	}
	return git.ParseCredentials(object.Ref{Kind: "Secret", Namespace: "ns", Name: "git"}, raw)
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		saved := func(value string) string {
			return rapid.SampledFrom([]string{"", " ", "\uFEFF"}).
				Draw(t, "before") +
				value + rapid.SampledFrom([]string{"", "\n", "\r\n", " \n\n"}).
				Draw(t, "after")
		}
		endpoint := rapid.StringMatching(`https?://[a-z]{1,8}(:[1-9][0-9]{1,3})?(/sub)?`).Draw(t, "endpoint")
		token := rapid.StringMatching(`[!-~]{1,40}`).Draw(t, "token")
		credentials, err := parse(map[string]string{
			"endpoint": saved(
				endpoint + rapid.SampledFrom([]string{"", "/", "//", "/api/v1", "/api/v4/"}).Draw(t, "suffix")),
			"token": saved(token),
			"type":  saved(rapid.SampledFrom([]string{"gitea", "Gitea"}).Draw(t, "type")),
		})
		require.NoError(t, err)
		assert.Equal(t, []string{endpoint, token, "gitea"},
			[]string{credentials.Endpoint, credentials.Token, credentials.Type})
	})
}

func TestNoValueOfTheSecretIsRepeatedInAnError(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		data := map[string]string{"endpoint": "https://git.example.com", "token": "t"}
		key := rapid.SampledFrom([]string{"endpoint", "token", "sshEndpoint"}).Draw(t, "key")
		data[key] = rapid.SampledFrom([]string{"", "https://u:", "https://h?token=", "%", "a b"}).
			Draw(t, "prefix") +
			"SECRET" +
			rapid.SampledFrom([]string{"", "@h", ":x", "\x00"}).
				Draw(t, "suffix")
		credentials, err := parse(data)
		if err != nil {
			assert.NotContains(t, err.Error(), "SECRET")
			assert.Contains(t, err.Error(), `the key "`+key+`" of Secret ns/git`)
		}
		assert.NotContains(t, credentials.Endpoint, "SECRET")
	})
}

func TestCloneURL(t *testing.T) {
	for _, c := range []struct{ reported, sshEndpoint, want string }{
		{"gitea@host:org/repo.git", "", "ssh://gitea@host/org/repo.git"},
		{"ssh://git@host:2222/org/repo.git", "", "ssh://git@host:2222/org/repo.git"},
		{"", "", "ssh://git@web/org/repo.git"},
		{"gitea@host:org/repo.git", "other", "ssh://gitea@other/org/repo.git"},
		{"gitea@host:org/repo.git", "ssh://me:password@other:22/", "ssh://me@other:22/org/repo.git"},
	} {
		credentials, err := parse(
			map[string]string{"endpoint": "https://web:8443", "token": "t", "sshEndpoint": c.sshEndpoint})
		require.NoError(t, err)
		assert.Equal(t, c.want,
			credentials.CloneURL(&git.Repo{Location: git.Location{Path: "org", Name: "repo"}, SSHURL: c.reported}))
	}
}

func TestEndpointSpellings(t *testing.T) {
	for typed, want := range map[string]string{
		"git.example.com":                   "https://git.example.com",
		"Git.Example.com:8443/sub/api/v4/":  "https://git.example.com:8443/sub",
		"gitea:3000":                        "https://gitea:3000",
		"https://github.com/":               "https://github.com",
		"https://api.github.com":            "https://github.com",
		"api.acme.ghe.com":                  "https://acme.ghe.com",
		"https://api.example.com/api/v3":    "https://api.example.com",
		"0123456789abcdef0123456789abcdef":  "",
		"glpat-0123456789abcdef.01.0wabcde": "",
		"glpat-0123456789abcdef.01.abcdefg": "",
	} {
		credentials, err := parse(map[string]string{"endpoint": typed, "token": "t"})
		assert.Equal(t, want, credentials.Endpoint, typed)
		assert.Equal(t, want == "", err != nil, typed)
	}
}

func TestBadAppsAndAuthoritiesAreNamed(t *testing.T) {
	generated, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(generated)
	require.NoError(t, err)
	good := map[string]string{
		"type":       "github",
		"endpoint":   "github.com",
		"appID":      "1",
		"privateKey": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
	}
	_, err = parse(good)
	require.NoError(t, err)
	for key, value := range map[string]string{"type": "gitea", "token": "SECRET", "appID": "a SECRET", "privateKey": "SECRET", "installationID": "SECRET", "ca.crt": "SECRET"} {
		data := maps.Clone(good)
		data[key] = value
		_, err := parse(data)
		require.ErrorContains(t, err, `the key "`+key+`" of Secret ns/git`)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestADigestDependsOnTheCredential(t *testing.T) {
	assert.NotEqual(t, git.Credentials{Token: "a"}.Digest("value"), git.Credentials{Token: "b"}.Digest("value"))
}

func TestEndpointWithAnEmptyPortIsRefused(t *testing.T) {
	_, err := parse(map[string]string{"endpoint": "http://git.example.com:", "token": "t"})
	require.ErrorContains(t, err, "has no port after its colon")
}
