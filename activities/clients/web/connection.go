// Package web calls the HTTP APIs for which administrators have made connections. All its errors are classified.
package web

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2/clientcredentials"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/object"
)

// Connection is a base URL, and how to sign in there.
type Connection struct {
	// Secret is where it came from, for messages.
	Secret object.Ref
	// URL has no '/' at its end.
	URL string

	header, value string
	oauth         *clientcredentials.Config
	authorities   httpclient.Authorities
	secrets       []string
}

// authMethods lists the keys of each way to sign in.
var authMethods = [][]string{
	{"token"}, {"username", "password"}, {"header", "value"}, {"tokenURL", "clientID", "clientSecret"},
}

// ParseConnection reads the data of a Secret. Its errors repeat no value, since a token may be under the wrong key.
func ParseConnection(ref object.Ref, data map[string][]byte) (Connection, error) {
	secret := httpclient.Secret{Ref: ref, Data: data}
	value := secret.Value
	c := Connection{Secret: ref, URL: strings.TrimRight(value("url"), "/")}
	if !isBaseURL(c.URL) {
		return Connection{}, secret.Invalid("url",
			"must be a URL such as https://api.example.com/v2, with no user, query or fragment")
	}
	var err error
	if c.authorities, err = secret.Authorities(); err != nil {
		return Connection{}, err
	}
	var chosen string
	for _, keys := range authMethods {
		given := slices.IndexFunc(keys, func(key string) bool { return value(key) != "" })
		missing := slices.IndexFunc(keys, func(key string) bool { return value(key) == "" })
		switch {
		case given < 0:
		case missing >= 0:
			return Connection{}, secret.Invalid(keys[missing], "is missing or empty, and goes with "+keys[given])
		case chosen != "":
			return Connection{}, secret.Invalid(keys[0], "stands beside "+chosen+": keep one way to sign in")
		default:
			chosen = keys[0]
		}
	}
	basic := base64.StdEncoding.EncodeToString([]byte(value("username") + ":" + value("password")))
	switch chosen {
	case "token":
		c.header, c.value = "Authorization", "Bearer "+value("token")
	case "username":
		c.header, c.value = "Authorization", "Basic "+basic
	case "header":
		c.header, c.value = value("header"), value("value")
	case "tokenURL":
		if !isBaseURL(value("tokenURL")) {
			return Connection{}, secret.Invalid("tokenURL", "must be a URL, with no user, query or fragment")
		}
		c.oauth = &clientcredentials.Config{
			TokenURL: value("tokenURL"), ClientID: value("clientID"), ClientSecret: value("clientSecret"),
			Scopes: strings.Fields(value("scopes")),
		}
	}
	if !httpguts.ValidHeaderFieldName(cmp.Or(c.header, "None")) || !httpguts.ValidHeaderFieldValue(c.value) {
		return Connection{}, secret.Invalid(chosen,
			"or its value cannot be sent as a header: store one line of text, as UTF-8")
	}
	// A server may repeat a header's value without its scheme.
	withoutScheme := value("value")[strings.LastIndex(value("value"), " ")+1:]
	c.secrets = []string{value("token"), basic, value("password"), withoutScheme, value("clientSecret")}
	return c, nil
}

func isBaseURL(written string) bool {
	parsed, err := url.Parse(written)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" &&
		!strings.HasSuffix(parsed.Host, ":") && parsed.User == nil && !strings.ContainsAny(written, "?#")
}
