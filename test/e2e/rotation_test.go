package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestRotationReplacesAClustersTokensEverywhere(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	c := e.Member("c", `gitRepoTemplate: {`+onGitLab+`, accessToken: {secretRef: TENANT-token}}`)
	e.settle(c)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name}}
	tokens := func(version int) []string {
		require.True(t, e.Exists(account))
		return []string{
			e.RequireTokenInVault(c, version),
			e.SecretValue(e.NS("token"), "token"),
			e.SecretValue(c.Name+"-bootstrap-token", "token"),
			string(account.UID),
		}
	}
	old := tokens(1)
	e.must("pawl", "rotate", id(c))
	rotated := tokens(2)
	for i := range old {
		assert.NotEqual(t, old[i], rotated[i])
	}
	assert.Equal(t, []bool{false, true}, []bool{host.TokenWorks(old[1]), host.TokenWorks(rotated[1])})
	e.must("kubectl", "--token="+rotated[0], "get", id(c))
	assert.Contains(t, e.command("", "kubectl", "--token="+old[0], "get", id(c)).stderr, "You must be logged in")
	e.must("pawl", "replay", id(c))
	assert.Equal(t, rotated, tokens(2), "one request replaces them once")

	t.Log("a bootstrap token that was spent comes back only if that is asked for")
	e.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge",
		`-p={"status": {"bootstrapToken": {"tokenValid": false}}}`)
	e.awaitGone(secret(c.Name + "-bootstrap-token"))
	e.must("pawl", "rotate", id(c))
	assert.False(t, e.Exists(secret(c.Name+"-bootstrap-token")))
	e.must("pawl", "rotate", id(c), "--bootstrap-token")
	e.awaitReady(c)
	assert.True(t, c.Status.BootstrapToken.TokenValid)
	assert.NotEqual(t, rotated[2], tokens(4)[2])
	e.deleteAndWait(secret(c.Name + "-bootstrap-token"))
	e.must("pawl", "replay", id(c))
	assert.False(t, e.Exists(secret(c.Name+"-bootstrap-token")))

	last := e.SecretValue(e.NS("token"), "token")
	e.deleteAndWait(c)
	assert.False(t, host.TokenWorks(last), "an archive keeps no token")
	assert.Equal(t, 2, e.tryPawl("rotate", "bundle/x").code)
}

func TestRotationReachesAnAccountThatIsOnlyJustAdopted(t *testing.T) {
	s := parallel(t)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Uniq("c")}}
	s.Create(account)
	old := account.UID
	c := s.Cluster("c", noRepo)
	s.await(c, "Conflict")
	s.tryPawl("rotate", id(c))
	s.Patch(c, `{"spec": {"creationPolicy": "Adopt"}}`)
	s.awaitReady(c)
	require.True(t, s.Exists(account))
	assert.NotEqual(t, old, account.UID)
}

func TestRotationReplacesABridgesTokens(t *testing.T) {
	m := withMatrix(parallel(t))
	s, irc := m.synapse(), m.heisenbridge("irc")
	m.settled(irc, s)
	old, starts := m.token(irc), m.starts("chat")
	m.must("pawl", "rotate", "heisenbridge/irc", "-n", m.namespace)
	assert.Equal(t, []int{http.StatusUnauthorized, http.StatusOK}, []int{m.whoami(old), m.whoami(m.token(irc))})
	m.requirePing(irc, "irc")
	m.settled(irc, s)
	assert.Equal(t, starts+1, m.starts("chat"))
}

func TestFurtherSecretIsWrittenOnceAcrossAKill(t *testing.T) {
	e := withNamespaces(alone(t))
	proxy := faults.NewProxy(t, env.VaultURL())
	pawl := stack.PawlProcess{Env: []string{"VAULT_ADDR=" + proxy.URL}}
	e.restartPawl(pawl)
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPut, "/backup", gate.After)
	c := e.Member("c", `{deletionPolicy: Delete, secrets: [{path: backup, generate: {password: Password}}]}`)
	gate.AwaitRequest()
	written := e.Stored(vaultPath(c, "backup")).Data
	env.secrets.Add(written["password"].(string))
	require.NoError(t, env.Kill(stack.Pawl))
	require.NoError(t, env.StartPawl(e.Ctx, configured(pawl)))
	e.settle(c)
	stored := e.Stored(vaultPath(c, "backup"))
	assert.Equal(t, []any{written, 1}, []any{stored.Data, stored.VersionMetadata.Version})

	t.Log("it comes back, and a Tenant's follows its source")
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(e.Ctx, vaultPath(c, "backup")))
	e.must("pawl", "replay", id(c))
	assert.Equal(t, written, e.Stored(vaultPath(c, "backup")).Data)
	source := secret(e.NS("registry"))
	source.StringData = map[string]string{"password": "the first of " + e.Tenant}
	e.Create(source)
	e.Set(e.owner, `{deletionPolicy: Delete, secrets: [{path: registry, fromSecret: {name: TENANT-registry}}]}`)
	e.awaitReady(e.owner)
	e.Patch(source, `{"stringData": {"password": "the second of %s"}}`, e.Tenant)
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, map[string]any{"password": "the second of " + e.Tenant}, e.Stored(e.Tenant+"/registry").Data)
	})

	retained := e.Member("retained", `deletionPolicy: Retain`)
	e.awaitReady(retained)
	e.deleteAndWait(c)
	e.deleteAndWait(retained)
	e.deleteAndWait(e.owner)
	assert.Nil(t, e.Stored(vaultPath(c, "backup")))
	assert.Nil(t, e.Stored(e.Tenant+"/registry"))
	assert.NotNil(t, e.Stored(vaultPath(retained, "steward")).Data, "a Tenant takes only its own")
	e.awaitNothingLeftOf(c)
}
