package install

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/stack"
)

const apiKey = "api-key-of-the-front"

// front serves a server's address with TLS, as example.com and as 127.0.0.1. Its CA is stored in a Secret of the name given.
func front(t *testing.T, secret, address string, config *tls.Config, admits func(*http.Request) bool) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog, proxy.FlushInterval = log.New(io.Discard, "", 0), -1
	if address == env.TemporalAddress() {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		proxy.Transport = transport
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admits == nil || admits(r) {
			proxy.ServeHTTP(w, r)
			return
		}
		for name, value := range map[string]string{"Content-Type": "application/grpc", "Grpc-Status": "7", "Grpc-Message": "Request unauthorized."} {
			w.Header().Set(name, value)
		}
	}))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, config, proxy.ErrorLog
	server.StartTLS()
	t.Cleanup(server.Close)
	storeSecret(t, secret, map[string]string{"ca.crt": certs.Block("CERTIFICATE", server.Certificate().Raw)})
	return server.Listener.Addr().String()
}

// admitsAsCloud is a fake of Temporal Cloud's door: it takes the key only for the workflow service, and for a call that names a namespace.
func admitsAsCloud(r *http.Request) bool {
	namesOne := r.Header.Get("Temporal-Namespace") != "" || strings.HasSuffix(r.URL.Path, "/GetSystemInfo")
	return r.Header.Get("Authorization") == "Bearer "+apiKey && strings.Contains(r.URL.Path, ".WorkflowService/") &&
		namesOne
}

// Each way of reaching Temporal is paired with one of signing in to Vault.
func TestPawlConnectsAsTheValuesSay(t *testing.T) {
	// The front for an API key lets nobody add the search attributes.
	must(t, "", stack.Pawl, "install", "--skip-manifests")
	admin := allowSignIns(t)
	vaultFront := front(t, "vault-ca", strings.TrimPrefix(env.VaultURL(), "http://"), nil, nil)

	client, known := certs.Leaf("pawl", time.Now().AddDate(1, 0, 0)), x509.NewCertPool()
	require.True(t, known.AppendCertsFromPEM([]byte(client.PEM)))
	storeSecret(t, "temporal-client", map[string]string{"tls.crt": client.PEM, "tls.key": client.KeyPEM})
	storeSecret(t, "temporal-key", map[string]string{"api-key": apiKey + "\n"})

	removeAllAfter(t)
	for _, c := range []struct {
		name, temporal, vault string
		config                *tls.Config
		admits                func(*http.Request) bool
		// without is what the CLI says when it has only the server's CA.
		without string
	}{
		{name: "tls", temporal: `tls: {serverName: example.com, caSecret: {name: tls}}`, vault: `method: token, token: {secret: {name: vault-sign-in}}`},
		{
			name: "mtls", temporal: `tls: {caSecret: {name: mtls}, clientSecret: {name: temporal-client}}`,
			vault:  `method: approle, approle: {roleID: pawl, secretIDSecret: {name: vault-sign-in}}`,
			config: &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: known}, without: "cannot reach Temporal",
		},
		{
			name: "api-key", temporal: `tls: {caSecret: {name: api-key}}, apiKeySecret: {name: temporal-key}`,
			vault: `method: kubernetes, path: this-cluster, kubernetes: {audience: vault}`, admits: admitsAsCloud, without: "denies access",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			address := front(t, c.name, env.TemporalAddress(), c.config, c.admits)
			t.Cleanup(func() { stopPods(t) })
			release(t, group.Set{group.Onboarding},
				fmt.Sprintf(
					`{temporal: {address: %q, %s}, vault: {address: "https://%s", caSecret: {name: vault-ca}, auth: {%s}}}`,
					address,
					c.temporal,
					vaultFront,
					c.vault,
				))
			startPods(t)
			onboard(t, c.name)
			_, err := admin.KVv2("kv").Get(t.Context(), "t-"+c.name+"/c-"+c.name+"/steward")
			require.NoError(t, err)
			remove(t, "cluster/c-"+c.name, "tenant/t-"+c.name)

			runs := env.Command(t.Context(), stack.Pawl, "runs", "--temporal-address="+address)
			runs.Env = append(runs.Env, "TEMPORAL_TLS_SERVER_CA_CERT_DATA="+string(secretData(t, c.name)["ca.crt"]))
			printed, err := runs.CombinedOutput()
			assert.Equal(t, c.without != "", err != nil, "%s", printed)
			assert.Contains(t, string(printed), c.without)
		})
	}
}

// onboard waits until a new Cluster and its Tenant are Ready.
func onboard(t *testing.T, name string) {
	apply(t, strings.ReplaceAll(`
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-NAME}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: c-NAME},
  spec: {tenantRef: {name: t-NAME}, gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: c-NAME}}}`, "NAME", name))
	awaitReady(t, "cluster/c-"+name, "tenant/t-"+name)
}

// allowSignIns prepares all three methods, and stores the token and the secret ID in the Secret vault-sign-in.
func allowSignIns(t *testing.T) *vault.Client {
	admin := allowKubernetesSignIn(t, "this-cluster", "vault")
	writeVault(t, admin, "sys/auth/approle", map[string]any{"type": "approle"})
	writeVault(t, admin, "auth/approle/role/pawl", map[string]any{"token_policies": "pawl", "role_id": "pawl"})
	storeSecret(t, "vault-sign-in", map[string]string{
		"token":     writeVault(t, admin, "auth/token/create", map[string]any{"policies": "pawl"}).Auth.ClientToken,
		"secret-id": writeVault(t, admin, "auth/approle/role/pawl/secret-id", nil).Data["secret_id"].(string),
	})
	return admin
}

// allowKubernetesSignIn loads Pawl's policy, and mounts the method at a path. It returns an administrator's client.
func allowKubernetesSignIn(t *testing.T, path, audience string) *vault.Client {
	admin, err := env.VaultClient()
	require.NoError(t, err)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	writeVault(t, admin, "sys/policies/acl/pawl",
		map[string]any{"policy": readFile(t, env.Root()+"/deploy/vault-policy.hcl")})
	writeVault(t, admin, "sys/auth/"+path, map[string]any{"type": "kubernetes"})
	writeVault(t, admin, "auth/"+path+"/config", map[string]any{
		"kubernetes_host":      config.Host,
		"kubernetes_ca_cert":   readFile(t, config.CAFile),
		"token_reviewer_jwt":   config.BearerToken,
		"disable_local_ca_jwt": true,
	})
	writeVault(t, admin, "auth/"+path+"/role/pawl", map[string]any{
		"bound_service_account_names":      "pawl-worker",
		"bound_service_account_namespaces": namespace,
		"audience":                         audience,
		"token_policies":                   "pawl",
	})
	return admin
}

func writeVault(t *testing.T, admin *vault.Client, path string, data map[string]any) *vault.Secret {
	answer, err := admin.Logical().WriteWithContext(t.Context(), path, data)
	require.NoError(t, err)
	return answer
}

func readFile(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}
