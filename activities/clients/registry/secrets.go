package registry

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// PullSecret is a Secret of type kubernetes.io/dockerconfigjson or kubernetes.io/dockercfg.
type PullSecret struct {
	// Name is for messages.
	Name string
	Data map[string][]byte
}

// login is one way to sign in.
type login struct {
	authn.Authenticator
	// secret names the pull secret. It is empty for the anonymous login.
	secret string
}

// loginsFor returns the logins to try. The last is anonymous, so that a stale secret does not block a public image.
func loginsFor(repo name.Repository, secrets []PullSecret) ([]login, error) {
	var logins []login
	for _, secret := range secrets {
		entries, err := secret.entries()
		if err != nil {
			return nil, err
		}
		for _, key := range slices.SortedFunc(maps.Keys(entries), mostSpecificFirst) {
			if !covers(key, repo) {
				continue
			}
			var config authn.AuthConfig
			if json.Unmarshal(entries[key], &config) != nil {
				return nil, secret.invalid("its entry for " + repo.RegistryStr() +
					" needs a username and a password, or auth as user:password in base64")
			}
			logins = append(logins, login{authn.FromConfig(config), secret.Name})
		}
	}
	return append(logins, login{Authenticator: authn.Anonymous}), nil
}

// entries repeats no error of the decoder, which quotes what it read.
func (s PullSecret) entries() (map[string]json.RawMessage, error) {
	var config struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	key, into := corev1.DockerConfigJsonKey, any(&config)
	if _, found := s.Data[key]; !found {
		key, into = corev1.DockerConfigKey, &config.Auths
	}
	file, found := s.Data[key]
	if !found {
		return nil, s.invalid("it has neither " + corev1.DockerConfigJsonKey + " nor " + corev1.DockerConfigKey)
	}
	content, err := text.Decode(file)
	if err != nil || json.Unmarshal([]byte(content), into) != nil {
		return nil, s.invalid(key + " is not the JSON of a Docker config")
	}
	return config.Auths, nil
}

func (s PullSecret) invalid(cause string) error {
	return step.Permanent("InvalidPullSecret", "The pull secret %s cannot be used: %s. Make it with "+
		"`kubectl create secret docker-registry`", s.Name, cause)
}

func mostSpecificFirst(a, b string) int {
	hostA, folderA := splitKey(a)
	hostB, folderB := splitKey(b)
	return cmp.Or(len(folderB)-len(folderA), strings.Count(hostA, "*")-strings.Count(hostB, "*"), cmp.Compare(a, b))
}

// splitKey reads an entry's key as the kubelet does, which takes it with or without a scheme and an API version.
func splitKey(key string) (host, folder string) {
	host, folder, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if version, rest, _ := strings.Cut(folder, "/"); version == "v1" || version == "v2" {
		folder = rest
	}
	host = strings.ToLower(host)
	if host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	return host, strings.Trim(folder, "/")
}

func covers(key string, repo name.Repository) bool {
	pattern, folder := splitKey(key)
	host, _ := splitKey(repo.RegistryStr())
	// With slashes for its dots, a * stands for one label of the host's name.
	matched, _ := path.Match(strings.ReplaceAll(pattern, ".", "/"), strings.ReplaceAll(host, ".", "/"))
	return (matched || pattern == host) && (folder == "" || strings.HasPrefix(repo.RepositoryStr()+"/", folder+"/"))
}
