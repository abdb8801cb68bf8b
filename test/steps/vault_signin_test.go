package steps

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
)

// reader returns a client behind the door, and a call that needs its token.
func (s *scene) reader(door *fixture.VaultDoor, auth settings.VaultAuth) (*vault.Client, func(mount string) error) {
	client, err := vault.New(door.URL, auth)
	require.NoError(s, err)
	return client, func(mount string) error {
		_, err := vault.Folder{Client: client, Mount: mount, Path: s.Tenant}.Read(s.Ctx, "any")
		env.output.add(err)
		return err
	}
}

// leastToken returns a token with the documented policy, and not even Vault's default one.
func (s *scene) leastToken(ttl string) string {
	token := s.VaultWrite("auth/token/create",
		map[string]any{"policies": "pawl", "no_default_policy": true, "ttl": ttl}).Auth.ClientToken
	env.secrets.Add(token)
	return token
}

func TestVaultSignInByAppRoleIsSharedAndNeverLoops(t *testing.T) {
	s := parallel(t)
	auth, door := s.AppRole(), s.NewVaultDoor(httptest.NewServer)
	_, read := s.reader(door, auth)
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
	assert.Equal(t, 1, door.Count("/login"))

	for _, err := range crowd("other") {
		assert.ErrorContains(t, err, "does not let Pawl read other/data/")
	}
	assert.Equal(t, 1, door.Count("/login"), "a policy denial is no reason to log in")

	s.VaultWrite("auth/token/revoke", map[string]any{"token": door.LastToken()})
	assert.Equal(t, make([]error, 20), crowd("kv"))
	assert.Equal(t, 2, door.Count("/login"))

	s.SwapCredential(auth.SecretIDFile, "wrong-but-still-secret")
	s.VaultWrite("auth/token/revoke", map[string]any{"token": door.LastToken()})
	for _, err := range crowd("kv") {
		assert.True(t, step.HasReason(err, "VaultSignInFailed"), err)
		assert.ErrorContains(t, err, "(invalid role or secret ID): check --vault-auth-path and --vault-role-id")
	}
	assert.LessOrEqual(t, door.Count("/login"), 4, "a failed login stands for those just after it")

	s.NewSecretID(auth)
	require.NoError(t, read("kv"), "a new credential ends the pause")
}

func TestVaultSignInRepeatsNoCredential(t *testing.T) {
	s := parallel(t)
	auth, door := s.AppRole(), s.NewVaultDoor(httptest.NewServer)
	s.SwapCredential(auth.SecretIDFile, "the-secret-id-itself")
	door.Once(http.MethodPut, "/login",
		faults.Answer(http.StatusBadRequest, `{"errors": ["bad body: the-secret-id-itself"]}`))
	_, read := s.reader(door, auth)
	assert.ErrorContains(t, read("kv"), "(bad body: [redacted])")

	auth.SecretIDFile = "the-secret-id-itself"
	_, read = s.reader(door, auth)
	assert.EqualError(t, read("kv"),
		"cannot read the file of --vault-secret-id-file (no such file or directory): mount it, or correct the flag")
}

func TestVaultSignInRenewsWhileIdle(t *testing.T) {
	s := alone(t)
	auth := s.AppRole()
	s.VaultWrite("auth/"+auth.Path+"/role/pawl", map[string]any{"token_ttl": "6s"})
	t.Setenv("VAULT_TOKEN", s.leastToken("6s"))
	var reads []func(string) error
	door := s.NewVaultDoor(httptest.NewServer)
	ctx, stop := context.WithCancel(s.Ctx)
	defer stop()
	for _, auth := range []settings.VaultAuth{{}, auth} {
		client, read := s.reader(door, auth)
		require.NoError(t, read("kv"))
		go client.StaySignedIn(ctx)
		reads = append(reads, read)
	}

	s.AwaitTokenExpiry(s.leastToken("7s"))
	for _, read := range reads {
		require.NoError(t, read("kv"))
	}
	assert.Equal(t, 1, door.Count("/login"))
	assert.Equal(t, 1, door.Count("/lookup-self"))
}

func TestVaultSignInFollowsATokenFile(t *testing.T) {
	s := parallel(t)
	door, first := s.NewVaultDoor(httptest.NewServer), s.leastToken("1h")
	file := s.SwapCredential(filepath.Join(t.TempDir(), "token"), first)
	_, read := s.reader(door, settings.VaultAuth{TokenFile: file})
	require.NoError(t, read("kv"))

	s.VaultWrite("auth/token/revoke", map[string]any{"token": first})
	assert.ErrorContains(t, read("kv"), "wrong or has expired: put a valid one in the file of --vault-token-file")
	s.SwapCredential(file, s.leastToken("1h"))
	require.NoError(t, read("kv"))
}

func TestVaultSignInUsesTLSAndTheNamespace(t *testing.T) {
	s := alone(t)
	auth, door := s.AppRole(), s.NewVaultDoor(httptest.NewTLSServer)
	t.Setenv("VAULT_NAMESPACE", "platform/pawl")
	_, read := s.reader(door, auth)
	assert.ErrorContains(t, read("kv"), "set VAULT_CACERT")
	assert.Empty(t, door.Requests())

	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t,
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: door.Server.Certificate().Raw}),
			0o600))
	t.Setenv("VAULT_CACERT", ca)
	_, read = s.reader(door, auth)
	require.NoError(t, read("kv"))
	assert.Equal(t, fmt.Sprintf("PUT /v1/auth/%s/login", auth.Path), door.Requests()[0])
	_, namespaces := door.Seen()
	assert.Equal(t, []string{"platform/pawl"}, slices.Compact(namespaces))
}

func TestVaultThatIsSetUpWrongly(t *testing.T) {
	s := alone(t)
	s.VaultWrite("sys/mounts/"+s.Uniq("v1-"), map[string]any{"type": "kv", "options": map[string]any{"version": "1"}})
	env.secrets.Add("hvs.wrong-but-still-secret")
	c := s.Cluster("c", noRepo)
	for _, wrong := range []struct{ token, mount, says string }{
		{"", "kv", "needs a token: set VAULT_TOKEN"},
		{"hvs.wrong-but-still-secret", "kv", "wrong or has expired"},
		{env.vaultToken, "other", "does not let Pawl read other/data/"},
		{env.VaultToken(), "other", "has no engine for other/data/"},
		{env.VaultToken(), s.Uniq("v1-"), "is not a KV version 2 engine"},
	} {
		t.Setenv("VAULT_TOKEN", wrong.token)
		s.reconfigure(func(chosen *settings.Settings) { chosen.VaultMount = wrong.mount })
		s.reconcile(c, func(o run.Outcome) bool { return strings.Contains(o.Message, wrong.says) })
		require.Contains(t, s.kubectl("get", id(c)), wrong.says)
	}
	s.activities = env.activities
	s.awaitReady(c)
}
