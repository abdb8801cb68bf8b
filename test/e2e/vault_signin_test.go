package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/test/stack"
)

func TestVaultSignInByKubernetesOutlivesItsTokens(t *testing.T) {
	s := alone(t)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	ca, err := os.ReadFile(config.CAFile)
	require.NoError(t, err)
	mount, jwtFile := s.Uniq("kubernetes"), filepath.Join(t.TempDir(), "jwt")
	s.VaultWrite("sys/auth/"+mount, map[string]any{"type": "kubernetes"})
	s.VaultWrite("auth/"+mount+"/config", map[string]any{
		"kubernetes_host":      config.Host,
		"kubernetes_ca_cert":   string(ca),
		"token_reviewer_jwt":   config.BearerToken,
		"disable_local_ca_jwt": true,
	})
	s.VaultWrite("auth/"+mount+"/role/pawl", map[string]any{
		"bound_service_account_names":      s.Uniq("first") + "," + s.Uniq("second"),
		"bound_service_account_namespaces": namespace,
		"audience":                         "vault",
		"token_policies":                   "pawl",
		"token_no_default_policy":          true,
		"token_ttl":                        "3s",
		"token_max_ttl":                    "5s",
	})
	runAs := func(stem string) *corev1.ServiceAccount {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Uniq(stem)}}
		s.Create(account)
		s.SwapCredential(jwtFile,
			strings.TrimSpace(s.must("kubectl", "-n", namespace, "create", "token", account.Name, "--audience=vault")))
		return account
	}
	first, door := runAs("first"), s.NewVaultDoor(httptest.NewServer)
	s.restartPawl(stack.PawlProcess{
		Args: []string{"--vault-auth=kubernetes", "--vault-role=pawl"},
		Env: []string{
			"VAULT_ADDR=" + door.URL,
			"VAULT_TOKEN=",
			"VAULT_AUTH_PATH=" + mount,
			"PAWL_VAULT_JWT_FILE=" + jwtFile,
		},
	})
	before := s.Cluster("before", noRepo)
	s.awaitReady(before)
	s.RequireTokenInVault(before, 1)

	runAs("second")
	s.Delete(first)
	s.AwaitTokenExpiry(door.LastToken())
	after := s.Cluster("after", noRepo)
	s.awaitReady(after)
	s.RequireTokenInVault(after, 1)

	runAs("unbound")
	s.AwaitTokenExpiry(door.LastToken())
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, env.LogTail(stack.Pawl), "Cannot stay signed in to Vault")
	})
	s.AwaitTokenExpiry(door.LastToken())
	assert.Contains(t, s.await(s.Cluster("refused", noRepo), "VaultSignInFailed"),
		`the role "pawl" is bound to Pawl's ServiceAccount`)
}

func TestVaultSignInSettingsBindOnlyAWorker(t *testing.T) {
	s := alone(t)
	for line, says := range map[string]string{
		"--vault-auth=ldap":                      "use token, kubernetes or approle",
		"--vault-auth=kubernetes":                "needs --vault-role",
		"--vault-auth=approle --vault-role-id=x": "needs --vault-secret-id-file",
		"--vault-role=pawl":                      "goes with --vault-auth=kubernetes",
		"--vault-auth=kubernetes --vault-role=x --vault-auth-path=../kv": "where the auth method is mounted",
	} {
		o := s.tryPawl(strings.Fields("worker " + line)...)
		assert.Equal(t, 2, o.code, line)
		assert.Contains(t, o.stderr, says, line)
	}

	auth := s.AppRole()
	s.restartPawl(
		stack.PawlProcess{Command: "trigger", Env: []string{"VAULT_TOKEN=", "PAWL_VAULT_AUTH=approle"}},
		stack.PawlProcess{Command: "worker", Env: []string{
			"VAULT_TOKEN=",
			"PAWL_VAULT_AUTH=approle",
			"VAULT_AUTH_PATH=overridden",
			"PAWL_VAULT_AUTH_PATH=auth/" + auth.Path + "/",
			"PAWL_VAULT_ROLE_ID=" + auth.RoleID,
			"PAWL_VAULT_SECRET_ID_FILE=" + auth.SecretIDFile,
		}})
	c := s.Cluster("c", noRepo)
	s.awaitReady(c)
	s.RequireTokenInVault(c, 1)
}
