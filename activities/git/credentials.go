package git

import (
	"cmp"
	"net/url"
	"strings"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

const maxHostKeys = 16384

// Credentials say how to reach a git host.
type Credentials struct {
	// Secret is where they came from, for messages.
	Secret object.Ref
	Type   string
	// Endpoint is the host's base URL, without the path of its API.
	Endpoint string
	Token    string
	HostKeys string

	sshEndpoint *url.URL
}

// ParseCredentials reads the data of an API Secret. Its errors repeat no value,
// because a token may have been put under the wrong key.
func ParseCredentials(secret object.Ref, data map[string][]byte) (Credentials, error) {
	value := func(key string) string { return text.Trim(string(data[key])) }
	invalid := func(key, problem string) (Credentials, error) {
		return Credentials{}, step.Permanent("InvalidCredentials", "the key %q of %s %s", key, secret, problem)
	}
	credentials := Credentials{
		Secret: secret, Type: cmp.Or(strings.ToLower(value("type")), "gitlab"), Token: value("token"),
		HostKeys: strings.ReplaceAll(value("hostKeys"), "\r\n", "\n"),
	}
	endpoint, err := url.Parse(value("endpoint"))
	switch {
	case value("endpoint") == "":
		return invalid("endpoint", "is missing or empty: add it, with the git host's URL")
	case err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Hostname() == "":
		return invalid("endpoint", "is not a URL: write it as in https://git.example.com")
	case endpoint.User != nil || endpoint.RawQuery != "":
		return invalid("endpoint", "holds a user, a password or a query: leave only the URL there, and put the token under \"token\"")
	case credentials.Token == "":
		return invalid("token", "is missing or empty: add it, with an API token that may create repos")
	case strings.ContainsFunc(credentials.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return invalid("token", "holds spaces, line breaks or characters outside ASCII: store only the token, as UTF-8")
	case len(credentials.HostKeys) > maxHostKeys:
		return invalid("hostKeys", "is over the limit of 16 KiB: keep only this host's lines")
	}
	credentials.Endpoint = baseURL(endpoint)
	if ssh := value("sshEndpoint"); ssh != "" {
		if !strings.Contains(ssh, "://") {
			ssh = "ssh://" + ssh
		}
		if credentials.sshEndpoint, err = url.Parse(ssh); err != nil || credentials.sshEndpoint.Hostname() == "" {
			return invalid("sshEndpoint", "is not a host: write it as in git.example.com or ssh://git@git.example.com:2222")
		}
	}
	return credentials, nil
}

// baseURL keeps a sub-path under which the host is served, and drops the path of its API.
func baseURL(endpoint *url.URL) string {
	path := strings.TrimRight(endpoint.EscapedPath(), "/")
	for _, api := range []string{"/api/v1", "/api/v3", "/api/v4"} {
		path = strings.TrimSuffix(path, api)
	}
	return endpoint.Scheme + "://" + strings.ToLower(endpoint.Host) + path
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
