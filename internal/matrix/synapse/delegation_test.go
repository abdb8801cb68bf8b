package synapse

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestDelegation(t *testing.T) {
	const client, server = "https://a.test/.well-known/matrix/client ", "https://a.test/.well-known/matrix/server "
	base := func(url string) string { return client + `{"m.homeserver": {"base_url": "` + url + `"}}` }
	for _, c := range []struct {
		serverName, url string
		want            []string
	}{
		{"a.test", "https://a.test", nil},
		{"A.test", "https://a.test:443/", nil},
		{"a.test", "https://m.a.test/", []string{base("https://m.a.test"), server + `{"m.server": "m.a.test:443"}`}},
		{"a.test", "https://a.test:8443", []string{base("https://a.test:8443"), server + `{"m.server": "a.test:8443"}`}},
		{"a.test:8448", "https://m.a.test", []string{base("https://m.a.test")}},
		{"a.test", "http://m.a.test", []string{base("http://m.a.test")}},
	} {
		var got []string
		for _, file := range Delegation(c.serverName, v1alpha1.SynapsePublic{URL: c.url}) {
			got = append(got, file.URL+" "+file.Body)
		}
		assert.Equal(t, c.want, got, "%s at %s", c.serverName, c.url)
	}
}
