package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/test/chat"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	adminUsers = "/_synapse/admin/v2/users"
	// withManySignIns is a file of one's own with no shared secret. By default an address may sign in five times.
	withManySignIns = "server_name: " + serverName + `
report_stats: false
trusted_key_servers: []
bcrypt_rounds: 4
enable_registration: true
registration_requires_token: true
rc_login: {address: {per_second: 99, burst_count: 99}, account: {per_second: 99, burst_count: 99}}
`
)

func (m matrix) password(user string) string {
	m.Helper()
	return string(m.secretData("chat-user-" + user)["password"])
}

func (m matrix) signIn(user, password string) chat.Client {
	m.Helper()
	signedIn, err := m.client("").SignIn(m.Ctx, user, password)
	require.NoError(m, err, user)
	return signedIn
}

// ask returns the answer to a call that has to succeed.
func (m matrix) ask(as chat.Client, method, path string, body any) (answer map[string]any) {
	m.Helper()
	require.NoError(m, as.Call(m.Ctx, method, path, body, &answer), "%s %s", method, path)
	return answer
}

func accountOf(user string) string { return adminUsers + "/@" + user + ":" + serverName }

func TestHomeserverOfTheGuideIsReadyForItsAdministrator(t *testing.T) {
	m := withMatrix(parallel(t))
	page, err := os.ReadFile(filepath.Join(env.Root(), "docs/how-to/homeserver.md"))
	require.NoError(t, err)
	manifest := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	planned := m.command(manifest, "pawl", "plan", "-n", m.namespace, "-f", "-")
	require.Equal(t, 1, planned.code, planned.stdout+planned.stderr)
	for _, line := range []string{"create account @boss:example.com", "password: (hidden)", "create Ingress "} {
		assert.Contains(t, planned.stdout, line)
	}
	require.Zero(t, m.command(manifest, "kubectl", "apply", "-n", m.namespace, "-f", "-").code)
	s := &v1alpha1.Synapse{ObjectMeta: m.meta("chat")}
	m.settled(s)

	boss := m.signIn("boss", m.password("boss"))
	assert.Subset(t, m.ask(boss, http.MethodGet, adminUsers+"/@boss:example.com", nil),
		map[string]any{"admin": true, "displayname": "boss"})
	assert.EqualValues(t, 100<<20, m.ask(boss, http.MethodGet, "/_matrix/client/v1/media/config", nil)["m.upload.size"])
	assert.Equal(t, map[string]any{"base_url": "https://matrix.example.com/"},
		m.ask(m.client(""), http.MethodGet, "/.well-known/matrix/client", nil)["m.homeserver"])
	assert.Equal(t, "matrix.example.com:443",
		m.ask(m.client(""), http.MethodGet, "/.well-known/matrix/server", nil)["m.server"])
	require.Len(t, s.Status.Delegation, 2)
	for _, file := range s.Status.Delegation {
		assert.Contains(t, string(page), "url: "+file.URL+"\n      body: '"+file.Body+"'")
	}
	assert.Empty(t, m.resyncNow(m.ref(s)).Runs)
	planned = m.command(manifest, "pawl", "plan", "-n", m.namespace, "-f", "-")
	assert.Zero(t, planned.code, planned.stdout+planned.stderr)

	t.Log("the route is repaired, and goes with the Synapse. The password stays")
	ingress := &networkingv1.Ingress{ObjectMeta: m.meta("chat")}
	m.Delete(ingress)
	m.eventually(func(t *assert.CollectT) { require.True(t, m.Exists(ingress)) })
	assert.Equal(t, 1, m.starts("chat"))
	m.deleteAndWait(s)
	assert.False(t, m.Exists(ingress))
	assert.NotContains(t, m.podLogs(), m.password("boss"))
}

func TestUsersComeAndGoWithoutARestart(t *testing.T) {
	m := withMatrix(parallel(t))
	m.files("own", "homeserver.yaml", withManySignIns)
	s := m.synapse(fromConfigMap)
	m.settled(s)
	set := func(spec string) {
		m.Set(s, spec)
		m.awaitReady(s)
	}
	stranger := m.user("carl")

	t.Log("a stranger's account holds up nobody else")
	m.Set(s, `users: [{name: boss, admin: true}, {name: carl, admin: true}, {name: dora}]`)
	m.awaitMessage(s, "Conflict", "@carl:"+serverName)
	boss, first := m.signIn("boss", m.password("boss")), m.password("dora")
	m.signIn("dora", first)
	field := func(user, name string) any { return m.ask(boss, http.MethodGet, accountOf(user), nil)[name] }
	assert.Equal(t, false, field("carl", "admin"))
	set(`users: [{name: boss, admin: true}, {name: dora}]`)
	assert.Equal(t, http.StatusOK, m.whoami(stranger.Token), "it is not locked for leaving the list")

	t.Log("one who leaves is locked, and comes back with the password that she chose")
	m.ask(boss, http.MethodPut, accountOf("dora"), map[string]any{"password": "her own", "displayname": "Dora D."})
	dora := m.signIn("dora", "her own")
	const leaving = `{"apiVersion": "pawl.dev/v1alpha1", "kind": "Synapse", "metadata": {"name": "chat"},
		"spec": {"homeserver": {"configMap": {"name": "own"}}, "users": [{"name": "boss", "admin": true}]}}`
	staying := strings.Replace(leaving, "}]", `}, {"name": "dora"}]`, 1)
	require.Zero(t, m.command(staying, "kubectl", "apply", "-n", m.namespace, "-f", "-").code)
	assert.Contains(
		t,
		m.command(leaving, "pawl", "plan", "-n", m.namespace, "-f", "-").stdout,
		"account @dora:chat.test (locked)",
	)
	assert.Equal(t, http.StatusOK, m.whoami(dora.Token), "a plan changes nothing")
	set(`users: [{name: boss, admin: true}]`)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(dora.Token))
	assert.Subset(t, m.ask(boss, http.MethodGet, accountOf("dora"), nil),
		map[string]any{"locked": true, "deactivated": false, "erased": false})
	assert.Equal(t, first, m.password("dora"))
	m.Delete(&corev1.Secret{ObjectMeta: m.meta("chat-user-dora")})
	set(`users: [{name: boss, admin: true}, {name: dora, admin: true}]`)
	assert.Contains(t, m.await(s, "Succeeded"), "no first password for dora")
	assert.Equal(t, http.StatusOK, m.whoami(dora.Token))
	assert.Subset(t, m.ask(m.signIn("dora", "her own"), http.MethodGet, accountOf("dora"), nil),
		map[string]any{"admin": true, "displayname": "Dora D."})

	t.Log("an adopted account keeps its password, and a Secret made beforehand gives a new account its own")
	m.Create(
		&corev1.Secret{
			ObjectMeta: m.meta("chat-user-eve"),
			StringData: map[string]string{"password": "\ufeffchosen for eve\r\n"},
		},
	)
	set(`{creationPolicy: Adopt, users: [{name: boss, admin: true}, {name: carl}, {name: eve}]}`)
	set(`creationPolicy: null`)
	m.signIn("carl", "a password")
	m.signIn("eve", "chosen for eve")

	t.Log("Pawl signs in again after its session has ended, and says so if its account is locked")
	own := string(m.secretData("chat-pawl-account")["user"])
	m.ask(
		m.client(string(m.secretData("chat-pawl-account")["token"])),
		http.MethodPost,
		"/_matrix/client/v3/logout",
		struct{}{},
	)
	set(`users: [{name: boss, admin: true}]`)
	assert.Equal(t, true, field("carl", "locked"))
	assert.Equal(t, own, string(m.secretData("chat-pawl-account")["user"]))
	m.ask(boss, http.MethodPut, accountOf(own), map[string]any{"locked": true})
	m.Set(s, `registrationToken: {usesAllowed: 2}`)
	m.awaitMessage(s, "AdminRefused", "delete that Secret")
	m.Delete(&corev1.Secret{ObjectMeta: m.meta("chat-pawl-account")})
	m.replay(s)

	m.requireTokenFollowsTheSpec(s, boss)
	assert.Equal(t, 1, m.starts("chat"))

	t.Log("an account that was deactivated is not brought back")
	m.ask(boss, http.MethodPut, accountOf("eve"), map[string]any{"deactivated": true})
	m.Set(s, `users: [{name: boss, admin: true}, {name: eve}]`)
	m.awaitMessage(s, "AccountDeactivated", "@eve:")

	t.Log("where no password is taken, Pawl replaces its own account once its session has ended")
	m.files("own", "homeserver.yaml", withManySignIns+"password_config: {enabled: false}\n")
	set(`users: [{name: boss, admin: true}]`)
	m.settled(s)
	pawls := m.secretData("chat-pawl-account")
	m.ask(m.client(string(pawls["token"])), http.MethodPost, "/_matrix/client/v3/logout", struct{}{})
	set(`users: [{name: boss, admin: true}, {name: dora}]`)
	assert.Equal(t, false, field("dora", "locked"))
	assert.NotEqual(t, pawls["user"], m.secretData("chat-pawl-account")["user"])

	set(`deletionPolicy: Delete`)
	m.deleteAndWait(s)
	m.eventually(func(t *assert.CollectT) {
		require.Empty(t, m.must("kubectl", "get", "secrets", "-n", m.namespace, "-o=name"))
	})
}

func (m matrix) requireTokenFollowsTheSpec(s *v1alpha1.Synapse, admin chat.Client) {
	const path = "/_synapse/admin/v1/registration_tokens"
	secret := &corev1.Secret{ObjectMeta: m.meta("chat-registration-token")}
	m.ask(admin, http.MethodPost, path+"/new", map[string]any{"token": "theirs"})
	var token string
	// requireNew waits until Synapse has a token other than the last, and none besides but the administrator's.
	requireNew := func(uses any) {
		m.Helper()
		last := token
		m.eventually(func(t *assert.CollectT) {
			require.True(t, m.Exists(secret))
			token = string(secret.Data["token"])
			require.NotEqual(t, last, token)
			usesOf := map[any]any{}
			for _, listed := range m.ask(admin, http.MethodGet, path, nil)["registration_tokens"].([]any) {
				usesOf[listed.(map[string]any)["token"]] = listed.(map[string]any)["uses_allowed"]
			}
			require.Equal(t, map[any]any{"theirs": nil, token: uses}, usesOf)
		})
		m.settled(s)
		assert.NotContains(m, m.podLogs(), token)
	}
	requireNew(2.0)
	assert.Empty(m, m.resyncNow(m.ref(s)).Runs)
	const validity = "/_matrix/client/v1/register/m.login.registration_token/validity?token="
	assert.Equal(m, true, m.ask(m.client(""), http.MethodGet, validity+token, nil)["valid"])
	m.Delete(secret)
	requireNew(2.0)
	m.Set(s, `registrationToken: {usesAllowed: null}`)
	requireNew(nil)
	m.ask(admin, http.MethodDelete, path+"/"+token, nil)
	m.replay(s)
	requireNew(nil)
	m.ask(admin, http.MethodPost, path+"/new", map[string]any{"token": "from-a-backup"})
	m.Patch(secret, `{"stringData": {"token": "from-a-backup"}}`)
	token = "from-a-backup"
	requireNew(nil)
	m.Set(s, `registrationToken: null`)
	m.awaitReady(s)
	assert.False(m, m.Exists(secret))
	assert.Len(m, m.ask(admin, http.MethodGet, path, nil)["registration_tokens"], 1)
}

func TestUserWhoHasLeftIsLockedAfterTheRecordHasGone(t *testing.T) {
	m := withMatrix(parallel(t))
	m.files("own", "homeserver.yaml", withManySignIns)
	s := m.synapse(fromConfigMap)
	m.Set(s, `users: [{name: boss, admin: true}]`)
	m.settled(s)
	boss := m.signIn("boss", m.password("boss"))
	m.deleteAndWait(s)
	m.Delete(secret(archive.HeadName(m.ref(s), "")))

	m.settled(
		m.synapse(fromConfigMap, func(s *v1alpha1.Synapse) { s.Spec.CreationPolicy = v1alpha1.CreationPolicyAdopt }),
	)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(boss.Token))
}

func TestKillWhileAccountsAreMade(t *testing.T) {
	m := withMatrix(alone(t))
	proxy := faults.NewProxy(t, env.ServiceProxy())
	viaProxy := stack.PawlProcess{Env: []string{"PAWL_SERVICE_PROXY=" + proxy.URL}}
	m.restartPawl(viaProxy)
	const register = "/_synapse/admin/v1/register"
	ownAccount, bossAccount := faults.NewGate(t), faults.NewGate(t)
	proxy.Once(http.MethodPost, register, ownAccount.After)
	proxy.Once(http.MethodPost, register, func(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) })
	proxy.Once(http.MethodPost, register, bossAccount.After)
	proxy.Once(http.MethodPut, adminUsers, faults.LoseReply)
	proxy.Once(http.MethodPost, "/registration_tokens/new", faults.LoseReply)
	m.files("own", "homeserver.yaml", withManySignIns)
	s := m.synapse(fromConfigMap, func(s *v1alpha1.Synapse) {
		s.Spec.Users = []v1alpha1.SynapseUser{{Name: "boss", Admin: true}}
		s.Spec.RegistrationToken = &v1alpha1.RegistrationToken{}
	})

	t.Log("Synapse has made Pawl's own account")
	ownAccount.AwaitRequest()
	require.NoError(t, env.Kill(stack.Pawl))
	require.NoError(t, env.StartPawl(m.Ctx, configured(viaProxy)))

	t.Log("Synapse has made the user, who changes the password before Pawl is back")
	bossAccount.AwaitRequest()
	require.NoError(t, env.Kill(stack.Pawl))
	first := m.password("boss")
	m.ask(m.signIn("boss", first), http.MethodPut, accountOf("boss"), map[string]any{"password": "changed"})
	require.NoError(t, env.StartPawl(m.Ctx, configured(viaProxy)))
	m.settled(s)

	boss := m.signIn("boss", "changed")
	assert.Equal(t, first, m.password("boss"))
	assert.EqualValues(t, 2, m.ask(boss, http.MethodGet, adminUsers, nil)["total"])
	assert.Equal(t, "boss", m.ask(boss, http.MethodGet, accountOf("boss"), nil)["displayname"])
	assert.Len(t, m.ask(boss, http.MethodGet, "/_synapse/admin/v1/registration_tokens", nil)["registration_tokens"], 1)
	assert.Equal(t, 3, strings.Count(strings.Join(proxy.Writes(), "\n")+"\n", register+"\n"))
}
