package web

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/seeded"
)

func parse(keys ...string) (Connection, error) {
	data := map[string][]byte{"url": []byte("\uFEFFhttps://api.example.com/v2/\r\n")}
	for i := 0; i < len(keys); i += 2 {
		data[keys[i]] = []byte(keys[i+1])
	}
	return ParseConnection(object.Ref{Kind: "Secret", Name: "c"}, data)
}

func TestConnectionsSignInOneWay(t *testing.T) {
	for want, keys := range map[string][]string{
		"Authorization: Bearer t":   {"token", "t\n"},
		"Authorization: Basic dTpw": {"username", "u", "password", "p"},
		"X-Key: v":                  {"header", "X-Key", "value", "v"},
		": ":                        nil,
	} {
		c, err := parse(keys...)
		require.NoError(t, err)
		assert.Equal(t, want, c.header+": "+c.value)
	}
	for want, keys := range map[string][]string{
		`"password" of Secret c is missing`: {"username", "hunter2"},
		"keep one way to sign in":           {"token", "hunter2", "header", "a", "value", "b"},
		"cannot be sent as a header":        {"token", "hunter2\nX-Other: 1"},
		`"url" of Secret c must be a URL`:   {"url", "https://me:hunter2@example.com"},
		`"tokenURL" of Secret c must be`:    {"tokenURL", "hunter2", "clientID", "a", "clientSecret", "b"},
		"holds no certificate":              {"ca.crt", "hunter2"},
	} {
		_, err := parse(keys...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNoPathLeavesTheBaseURL(t *testing.T) {
	c, err := parse()
	require.NoError(t, err)
	seeded.Check(t, func(t *rapid.T) {
		var path string
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom([]string{"/", "/", "a", ".", "..", "%2e", "%2F", "@", ":", "?", "#", `\`, "%"}), 0, 6).Draw(t, "pieces") {
			path += piece
		}
		if request, err := (Request{Method: "GET", Path: path}).build(c); err == nil {
			assert.Regexp(t, `^https://api\.example\.com/v2/[^?#]*$`, request.URL.String())
			assert.NotRegexp(t, `/\.\.(/|$)`, request.URL.Path)
		}
	})
}
