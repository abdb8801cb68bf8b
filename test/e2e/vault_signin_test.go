package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	vaultapi "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// vaultDoor is a proxy in front of Vault that also notes the tokens and namespaces that pass.
type vaultDoor struct {
	*faults.Proxy
	server *httptest.Server

	mu                 sync.Mutex
	tokens, namespaces []string
}

func newVaultDoor(s *scene, listen func(http.Handler) *httptest.Server) *vaultDoor {
	d := &vaultDoor{Proxy: faults.NewProxy(s, env.VaultURL())}
	d.server = listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		if token := r.Header.Get(vaultapi.AuthHeaderName); token != "" && !slices.Contains(d.tokens, token) {
			d.tokens = append(d.tokens, token)
			env.secrets.add(token)
		}
		d.namespaces = append(d.namespaces, r.Header.Get(vaultapi.NamespaceHeaderName))
		d.mu.Unlock()
		r.Header.Del(vaultapi.NamespaceHeaderName)
		d.ServeHTTP(w, r)
	}))
	s.Cleanup(d.server.Close)
	d.URL = d.server.URL
	return d
}

func (d *vaultDoor) seen() (tokens, namespaces []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.tokens), slices.Clone(d.namespaces)
}

func (d *vaultDoor) lastToken() string {
	tokens, _ := d.seen()
	return tokens[len(tokens)-1]
}

func (d *vaultDoor) count(pathEnd string) int {
	return len(
		slices.DeleteFunc(d.Requests(), func(request string) bool { return !strings.HasSuffix(request, pathEnd) }))
}

// reader returns a client behind the door, and a call that needs its token.
func (d *vaultDoor) reader(s *scene, auth settings.VaultAuth) (*vault.Client, func(mount string) error) {
	client, err := vault.New(d.URL, auth)
	require.NoError(s, err)
	return client, func(mount string) error {
		_, err := vault.Folder{Client: client, Mount: mount, Path: s.tenant}.Read(s.ctx, "any")
		return err
	}
}

func (s *scene) vaultWrite(path string, data map[string]any) *vaultapi.Secret {
	s.Helper()
	answer, err := env.vault.Logical().WriteWithContext(s.ctx, path, data)
	require.NoError(s, err)
	return answer
}

// swapCredential replaces a file as the kubelet and Vault's agent do, at one stroke.
func (s *scene) swapCredential(file, credential string) string {
	s.Helper()
	env.secrets.add(credential)
	require.NoError(s, os.WriteFile(file+".new", []byte(credential+"\n"), 0o600))
	require.NoError(s, os.Rename(file+".new", file))
	return file
}

// leastToken returns a token with the documented policy, and not even Vault's default one.
func (s *scene) leastToken(ttl string) string {
	token := s.vaultWrite("auth/token/create",
		map[string]any{"policies": "pawl", "no_default_policy": true, "ttl": ttl}).Auth.ClientToken
	env.secrets.add(token)
	return token
}

func (s *scene) awaitTokenExpiry(token string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		_, err := env.vault.Auth().Token().LookupWithContext(s.ctx, token)
		require.ErrorContains(t, err, "bad token")
	})
}

func (s *scene) appRole() settings.VaultAuth {
	mount := s.name("approle")
	s.vaultWrite("sys/auth/"+mount, map[string]any{"type": "approle"})
	s.vaultWrite("auth/"+mount+"/role/pawl",
		map[string]any{"token_policies": "pawl", "token_no_default_policy": true, "role_id": mount})
	auth := settings.VaultAuth{
		Method:       settings.VaultByAppRole,
		Path:         mount,
		RoleID:       mount,
		SecretIDFile: filepath.Join(s.TempDir(), "secret-id"),
	}
	s.newSecretID(auth)
	return auth
}

func (s *scene) newSecretID(auth settings.VaultAuth) {
	s.swapCredential(auth.SecretIDFile,
		s.vaultWrite("auth/"+auth.Path+"/role/pawl/secret-id", nil).Data["secret_id"].(string))
}

func TestVaultSignInByKubernetesOutlivesItsTokens(t *testing.T) {
	s := alone(t)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	ca, err := os.ReadFile(config.CAFile)
	require.NoError(t, err)
	mount, jwtFile := s.name("kubernetes"), filepath.Join(t.TempDir(), "jwt")
	s.vaultWrite("sys/auth/"+mount, map[string]any{"type": "kubernetes"})
	s.vaultWrite("auth/"+mount+"/config", map[string]any{
		"kubernetes_host":      config.Host,
		"kubernetes_ca_cert":   string(ca),
		"token_reviewer_jwt":   config.BearerToken,
		"disable_local_ca_jwt": true,
	})
	s.vaultWrite("auth/"+mount+"/role/pawl", map[string]any{
		"bound_service_account_names":      s.name("first") + "," + s.name("second"),
		"bound_service_account_namespaces": namespace,
		"audience":                         "vault",
		"token_policies":                   "pawl",
		"token_no_default_policy":          true,
		"token_ttl":                        "3s",
		"token_max_ttl":                    "5s",
	})
	runAs := func(stem string) *corev1.ServiceAccount {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name(stem)}}
		s.create(account)
		s.swapCredential(jwtFile,
			strings.TrimSpace(s.must("kubectl", "-n", namespace, "create", "token", account.Name, "--audience=vault")))
		return account
	}
	first, door := runAs("first"), newVaultDoor(s, httptest.NewServer)
	s.restartPawl(stack.PawlProcess{
		Args: []string{"--vault-auth=kubernetes", "--vault-role=pawl"},
		Env: []string{
			"VAULT_ADDR=" + door.URL,
			"VAULT_TOKEN=",
			"VAULT_AUTH_PATH=" + mount,
			"PAWL_VAULT_JWT_FILE=" + jwtFile,
		},
	})
	before := s.cluster("before", noRepo)
	s.awaitReady(before)
	s.requireTokenInVault(before, 1)

	runAs("second")
	s.delete(first)
	s.awaitTokenExpiry(door.lastToken())
	after := s.cluster("after", noRepo)
	s.awaitReady(after)
	s.requireTokenInVault(after, 1)

	runAs("unbound")
	s.awaitTokenExpiry(door.lastToken())
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, env.LogTail(stack.Pawl), "Cannot stay signed in to Vault")
	})
	s.awaitTokenExpiry(door.lastToken())
	assert.Contains(t, s.await(s.cluster("refused", noRepo), "VaultSignInFailed"),
		`the role "pawl" is bound to Pawl's ServiceAccount`)
}

func TestVaultSignInByAppRoleIsSharedAndNeverLoops(t *testing.T) {
	s := parallel(t)
	auth, door := s.appRole(), newVaultDoor(s, httptest.NewServer)
	_, read := door.reader(s, auth)
	crowd := func(mount string) []error {
		errs := make([]error, 20)
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() { errs[i] = read(mount) })
		}
		group.Wait()
		return errs
	}
	assert.Equal(t, make([]error, 20), crowd("kv"))
	assert.Equal(t, 1, door.count("/login"))

	for _, err := range crowd("other") {
		assert.ErrorContains(t, err, "does not let Pawl read other/data/")
	}
	assert.Equal(t, 1, door.count("/login"), "a policy denial is no reason to log in")

	s.vaultWrite("auth/token/revoke", map[string]any{"token": door.lastToken()})
	assert.Equal(t, make([]error, 20), crowd("kv"))
	assert.Equal(t, 2, door.count("/login"))

	s.swapCredential(auth.SecretIDFile, "wrong-but-still-secret")
	s.vaultWrite("auth/token/revoke", map[string]any{"token": door.lastToken()})
	for _, err := range crowd("kv") {
		assert.True(t, step.HasReason(err, "VaultSignInFailed"), err)
		assert.ErrorContains(t, err, "(invalid role or secret ID): check --vault-auth-path and --vault-role-id")
	}
	assert.LessOrEqual(t, door.count("/login"), 4, "a failed login stands for those just after it")

	s.newSecretID(auth)
	require.NoError(t, read("kv"), "a new credential ends the pause")
}

func TestVaultSignInRepeatsNoCredential(t *testing.T) {
	s := parallel(t)
	auth, door := s.appRole(), newVaultDoor(s, httptest.NewServer)
	s.swapCredential(auth.SecretIDFile, "the-secret-id-itself")
	door.Once(http.MethodPut, "/login",
		faults.Answer(http.StatusBadRequest, `{"errors": ["bad body: the-secret-id-itself"]}`))
	_, read := door.reader(s, auth)
	assert.ErrorContains(t, read("kv"), "(bad body: [redacted])")

	auth.SecretIDFile = "the-secret-id-itself"
	_, read = door.reader(s, auth)
	assert.EqualError(t, read("kv"),
		"cannot read the file of --vault-secret-id-file (no such file or directory): mount it, or correct the flag")
}

func TestVaultSignInRenewsWhileIdle(t *testing.T) {
	s := alone(t)
	auth := s.appRole()
	s.vaultWrite("auth/"+auth.Path+"/role/pawl", map[string]any{"token_ttl": "6s"})
	t.Setenv("VAULT_TOKEN", s.leastToken("6s"))
	var reads []func(string) error
	door := newVaultDoor(s, httptest.NewServer)
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	for _, auth := range []settings.VaultAuth{{}, auth} {
		client, read := door.reader(s, auth)
		require.NoError(t, read("kv"))
		go client.StaySignedIn(ctx)
		reads = append(reads, read)
	}

	s.awaitTokenExpiry(s.leastToken("7s"))
	for _, read := range reads {
		require.NoError(t, read("kv"))
	}
	assert.Equal(t, 1, door.count("/login"))
	assert.Equal(t, 1, door.count("/lookup-self"))
}

func TestVaultSignInFollowsATokenFile(t *testing.T) {
	s := parallel(t)
	door, first := newVaultDoor(s, httptest.NewServer), s.leastToken("1h")
	file := s.swapCredential(filepath.Join(t.TempDir(), "token"), first)
	_, read := door.reader(s, settings.VaultAuth{TokenFile: file})
	require.NoError(t, read("kv"))

	s.vaultWrite("auth/token/revoke", map[string]any{"token": first})
	assert.ErrorContains(t, read("kv"), "wrong or has expired: put a valid one in the file of --vault-token-file")
	s.swapCredential(file, s.leastToken("1h"))
	require.NoError(t, read("kv"))
}

func TestVaultSignInUsesTLSAndTheNamespace(t *testing.T) {
	s := alone(t)
	auth, door := s.appRole(), newVaultDoor(s, httptest.NewTLSServer)
	t.Setenv("VAULT_NAMESPACE", "platform/pawl")
	_, read := door.reader(s, auth)
	assert.ErrorContains(t, read("kv"), "set VAULT_CACERT")
	assert.Empty(t, door.Requests())

	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t,
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: door.server.Certificate().Raw}),
			0o600))
	t.Setenv("VAULT_CACERT", ca)
	_, read = door.reader(s, auth)
	require.NoError(t, read("kv"))
	assert.Equal(t, fmt.Sprintf("PUT /v1/auth/%s/login", auth.Path), door.Requests()[0])
	_, namespaces := door.seen()
	assert.Equal(t, []string{"platform/pawl"}, slices.Compact(namespaces))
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

	auth := s.appRole()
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
	c := s.cluster("c", noRepo)
	s.awaitReady(c)
	s.requireTokenInVault(c, 1)
}
