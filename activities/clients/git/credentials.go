package git

import (
	"cmp"
	"crypto/hmac"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// bareEndpoint is a host without a scheme. It needs a domain, an address or a port, or else
// a token under the wrong key would be looked up as a name and repeated in messages.
var bareEndpoint = regexp.MustCompile(
	`(?i)^((localhost|([a-z0-9-]+\.)+[a-z]{2,}|(\d+\.){3}\d+|\[[0-9a-f:]+\])(:\d+)?|[a-z0-9.-]+:\d+)(/|$)`)

// Credentials say how to reach a git host.
type Credentials struct {
	// Secret is where they came from, for messages.
	Secret object.Ref
	Type   string
	// Endpoint is the host's base URL, without the path of its API.
	Endpoint string
	// Token is empty if App is set.
	Token    string
	App      *App
	HostKeys string

	sshEndpoint *url.URL
	authorities httpclient.Authorities
	// passedProbe, if set, outlasts the step. It says whether the endpoint has last answered as the host's API.
	passedProbe *atomic.Bool
}

// ParseCredentials reads the data of an API Secret. Its errors repeat no value.
func ParseCredentials(ref object.Ref, data map[string][]byte) (Credentials, error) {
	secret := httpclient.Secret{Ref: ref, Data: data}
	c := Credentials{
		Secret: ref, Type: cmp.Or(strings.ToLower(secret.Value("type")), "gitlab"),
		HostKeys: strings.ReplaceAll(secret.Value("hostKeys"), "\r\n", "\n"),
	}
	if err := cmp.Or(c.readEndpoint(secret), c.readSignIn(secret), c.readSSHEndpoint(secret)); err != nil {
		return Credentials{}, err
	}
	if len(c.HostKeys) > 16*1024 {
		return Credentials{}, secret.Invalid("hostKeys", "is over the limit of 16 KiB: keep only this host's lines")
	}
	var err error
	if c.authorities, err = secret.Authorities(); err != nil {
		return Credentials{}, err
	}
	return c, nil
}

func (c *Credentials) readEndpoint(secret httpclient.Secret) error {
	typed := secret.Value("endpoint")
	if bareEndpoint.MatchString(typed) && !strings.HasPrefix(typed, "glpat-") {
		typed = "https://" + typed
	}
	endpoint, err := url.Parse(typed)
	switch {
	case typed == "":
		return secret.Invalid("endpoint", "is missing or empty: add it, with the git host's URL")
	case err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Hostname() == "":
		return secret.Invalid("endpoint", "is not a URL: write it as in https://git.example.com")
	case strings.HasSuffix(endpoint.Host, ":"):
		return secret.Invalid("endpoint", "has no port after its colon: add the port, or remove the colon")
	case endpoint.User != nil || endpoint.RawQuery != "":
		return secret.Invalid("endpoint",
			"holds a user, a password or a query: leave only the URL there, and put the token under \"token\"")
	}
	c.Endpoint = baseURL(endpoint)
	return nil
}

// baseURL keeps a sub-path under which the host is served, and drops the path of its API.
func baseURL(endpoint *url.URL) string {
	host := strings.ToLower(endpoint.Host)
	if site := strings.TrimPrefix(strings.TrimPrefix(host, "api."), "www."); IsGitHubCloud(site) {
		return "https://" + site
	}
	path := strings.TrimRight(endpoint.EscapedPath(), "/")
	for _, api := range []string{"/api/v1", "/api/v3", "/api/v4"} {
		path = strings.TrimSuffix(path, api)
	}
	return endpoint.Scheme + "://" + host + path
}

// IsGitHubCloud reports whether GitHub itself runs the host, whose API is then at api.<host>.
func IsGitHubCloud(host string) bool {
	return host == "github.com" || strings.HasSuffix(host, ".ghe.com")
}

func (c *Credentials) readSignIn(secret httpclient.Secret) (err error) {
	c.Token = secret.Value("token")
	isApp := secret.Value("appID") != "" || secret.Value("privateKey") != ""
	switch {
	case isApp && c.Token == "" && c.Type == "github":
		c.App, err = readApp(secret)
		return err
	case isApp && c.Token == "":
		return secret.Invalid("type", "must be github for signing in as an App: set it, or add the key \"token\"")
	case secret.Value("appID") != "" && c.Type == "github":
		return secret.Invalid("token", "stands beside \"appID\": keep either the token or the App")
	case c.Token == "":
		return secret.Invalid("token", "is missing or empty: add it, with an API token that may create repos")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return secret.Invalid("token",
			"holds spaces, line breaks or characters outside ASCII: store only the token, as UTF-8")
	}
	return nil
}

func (c *Credentials) readSSHEndpoint(secret httpclient.Secret) (err error) {
	ssh := secret.Value("sshEndpoint")
	if ssh == "" {
		return nil
	}
	if !strings.Contains(ssh, "://") {
		ssh = "ssh://" + ssh
	}
	if c.sshEndpoint, err = url.Parse(ssh); err != nil || c.sshEndpoint.Hostname() == "" {
		return secret.Invalid("sshEndpoint",
			"is not a host: write it as in git.example.com or ssh://git@git.example.com:2222")
	}
	return nil
}

// Digest hashes the parts, keyed with the token or the App's key, so that the hash tells others nothing.
func (c Credentials) Digest(parts ...string) string {
	key := c.Token
	if c.App != nil {
		key = c.App.pem
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// signIn names what Pawl signs in with, for messages.
func (c Credentials) signIn() string {
	if c.App != nil {
		return "the App in " + c.Secret.String()
	}
	return "the token in " + c.Secret.String()
}

// CloneURL returns a repo's URL in the form ssh://user@host/path/name.git.
func (c Credentials) CloneURL(repo *Repo) string {
	clone := url.URL{Scheme: "ssh", User: url.User("git"), Path: "/" + repo.String() + ".git"}
	if endpoint, err := url.Parse(c.Endpoint); err == nil {
		clone.Host = endpoint.Hostname()
	}
	reported := repo.SSHURL
	if !strings.Contains(reported, "://") {
		host, _, _ := strings.Cut(reported, ":")
		reported = "ssh://" + host
	}
	fromHost, _ := url.Parse(reported)
	for _, source := range []*url.URL{fromHost, c.sshEndpoint} {
		if source == nil || source.Host == "" {
			continue
		}
		clone.Host = source.Host
		if name := source.User.Username(); name != "" {
			clone.User = url.User(name)
		}
	}
	return clone.String()
}

// Reference names the Secret as a spec does.
func (c Credentials) Reference() v1alpha1.NamespacedReference {
	return v1alpha1.NamespacedReference{Name: c.Secret.Name, Namespace: c.Secret.Namespace}
}

var appIDPattern = regexp.MustCompile(`^[A-Za-z0-9.]{1,40}$`)

// App is a GitHub App that Pawl signs in as.
type App struct {
	// ID is the App's id or its client id.
	ID  string
	Key *rsa.PrivateKey
	// Installation is 0 if it is to be found by each repo's owner.
	Installation int64

	pem string
}

func readApp(secret httpclient.Secret) (*App, error) {
	app := &App{ID: secret.Value("appID"), pem: secret.Value("privateKey")}
	if !appIDPattern.MatchString(app.ID) {
		return nil, secret.Invalid("appID", "is missing or is not an id: copy the App ID from the App's settings")
	}
	app.Key = parseRSAKey(app.pem)
	if app.Key == nil {
		return nil, secret.Invalid("privateKey",
			"is missing or is not an RSA key: store the PEM file that GitHub generated for the App")
	}
	if typed := secret.Value("installationID"); typed != "" {
		var err error
		if app.Installation, err = strconv.ParseInt(typed, 10, 64); err != nil || app.Installation <= 0 {
			return nil, secret.Invalid("installationID", "is not a number: correct it, or leave it out")
		}
	}
	return app, nil
}

func parseRSAKey(encoded string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(encoded))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // An error leaves it nil.
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}
