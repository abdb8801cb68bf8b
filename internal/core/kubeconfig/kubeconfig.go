// Package kubeconfig reads the kubeconfigs of workload clusters, which are untrusted input.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"pawl.dev/pawl/internal/core/text"
)

const maxSize = 64 << 10

// Parse returns the connection of the current context. It takes only inline credentials, and so runs no command and
// reads no file. An error completes a sentence about the kubeconfig, and repeats none of its values.
func Parse(file []byte) (*rest.Config, error) {
	cluster, user, err := current(file)
	if err != nil {
		return nil, err
	}
	if field := outsideField(cluster, user); field != "" {
		return nil, fmt.Errorf("uses %s, and Pawl runs no command and reads no file for a kubeconfig: "+
			"put in a token or a client certificate, and the CA, as `kubectl config view --flatten` does", field)
	}
	config := &rest.Config{
		Host: strings.TrimSpace(cluster.Server), BearerToken: strings.TrimSpace(user.Token),
		Impersonate: rest.ImpersonationConfig{
			UserName: user.Impersonate, UID: user.ImpersonateUID,
			Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra,
		},
		TLSClientConfig: rest.TLSClientConfig{
			CAData: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName,
			Insecure: cluster.InsecureSkipTLSVerify, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}
	if err := CheckServer(config.Host); err != nil {
		return nil, fmt.Errorf("names a server that %w", err)
	}
	if cluster.ProxyURL != "" {
		proxy, err := url.Parse(cluster.ProxyURL)
		if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return nil, errors.New("has a proxy-url that does not begin with http://, https:// or socks5://")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return config, checkCredentials(config)
}

func current(file []byte) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	if len(file) > maxSize {
		return nil, nil, fmt.Errorf(
			"is over the limit of %d KiB: `kubectl config view --minify` shortens it",
			maxSize>>10,
		)
	}
	content, err := text.Decode(file)
	var loaded *clientcmdapi.Config
	if err == nil {
		loaded, err = clientcmd.Load([]byte(content))
	}
	if err != nil { // It may quote a token.
		return nil, nil, errors.New("cannot be read as one: check it with `kubectl config view --kubeconfig FILE`")
	}
	name := loaded.CurrentContext
	if names := slices.Collect(maps.Keys(loaded.Contexts)); len(names) == 1 {
		name = cmp.Or(name, names[0])
	}
	context := loaded.Contexts[name]
	if context == nil {
		return nil, nil, errors.New("has no current-context, or lacks the context that it names")
	}
	cluster, user := loaded.Clusters[context.Cluster], loaded.AuthInfos[context.AuthInfo]
	if cluster == nil || user == nil {
		return nil, nil, errors.New("lacks the cluster or the user that its context names")
	}
	return cluster, user, nil
}

// outsideField returns the first field that would have client-go run a program or read a file, or "".
func outsideField(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	switch {
	case user.Exec != nil:
		return "exec"
	case user.AuthProvider != nil:
		return "auth-provider"
	case user.TokenFile != "":
		return "tokenFile"
	case user.ClientCertificate != "":
		return "client-certificate"
	case user.ClientKey != "":
		return "client-key"
	case cluster.CertificateAuthority != "":
		return "certificate-authority"
	}
	return ""
}

func checkCredentials(config *rest.Config) error {
	switch {
	case config.BearerToken == "" && (len(config.CertData) == 0 || len(config.KeyData) == 0):
		return errors.New("has neither a token, nor client-certificate-data with client-key-data")
	case !httpguts.ValidHeaderFieldValue(config.BearerToken):
		return errors.New("has a line break or another control character in its token")
	case config.Insecure && len(config.CAData) > 0:
		return errors.New("has both a CA and insecure-skip-tls-verify: remove one")
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return errors.New("has a CA, a client certificate or a key that is not PEM, or a key for another certificate")
	}
	return nil
}

// Endpoint says where a cluster's API server is, and how to know it.
type Endpoint struct {
	Server string `json:"server"`
	// CA is PEM. Without it, the system's roots are trusted.
	CA         []byte `json:"certificateAuthorityData,omitempty"`
	ServerName string `json:"tlsServerName,omitempty"`
}

// EndpointOf returns the Endpoint of a connection whose CA is inline.
func EndpointOf(config *rest.Config) Endpoint {
	return Endpoint{Server: config.Host, CA: config.CAData, ServerName: config.ServerName}
}

// Write returns a kubeconfig with one context of that name.
func (e Endpoint) Write(name, token string) ([]byte, error) {
	cluster := &clientcmdapi.Cluster{Server: e.Server, CertificateAuthorityData: e.CA, TLSServerName: e.ServerName}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
