package e2e

import (
	"crypto/rand"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

const ownConfig = `# Ours
server_name: chat.test
report_stats: no
trusted_key_servers: []
registration_shared_secret_path: /etc/synapse/shared
`

func (m matrix) uploadLimit() int {
	m.Helper()
	var config struct {
		Limit int `json:"m.upload.size"`
	}
	require.NoError(m,
		m.user(strings.ToLower(rand.Text())).
			Call(m.Ctx, http.MethodGet, "/_matrix/client/v1/media/config", nil, &config))
	return config.Limit
}

func TestEditsTakeEffectAndBadOnesLeaveTheServerAsItIs(t *testing.T) {
	m := withMatrix(parallel(t))
	m.files("own", "homeserver.yaml", ownConfig)
	s := m.synapse(fromConfigMap)
	m.settled(s)

	edited := ownConfig + "max_upload_size: 1K\n"
	m.files("own", "homeserver.yaml", edited)
	m.eventually(func(t *assert.CollectT) { require.Equal(t, 2, m.starts("chat")) })
	m.settled(s)
	assert.Equal(t, 1024, m.uploadLimit())

	before := m.writes()
	m.files("own", "homeserver.yaml", edited)
	m.files("own", "homeserver.yaml", "\uFEFF# Saved on Windows\r\n"+strings.ReplaceAll(edited, "\n", "\r\n"))
	m.settled(s)
	assert.Equal(t, before, m.writes(), "the same content does nothing")

	for _, c := range [][3]string{
		{edited + "listeners:\n  - port: 8008\n   type: http\n", "InvalidConfig", "homeserver.yaml in ConfigMap " + m.namespace + "/own: line 9"},
		{strings.Replace(edited, "chat.test", "other.test", 1), "ServerNameChanged", "belongs to chat.test"},
		{edited + "app_service_config_files: [/etc/synapse/absent.yaml]\n", "InvalidConfig", "line 7: Synapse would not start without the registration"},
		{edited + "database: {name: sqlite3, args: {database: other.db}}\n", "DatabaseChanged", `dataMovedTo to "sqlite:/data/other.db"`},
	} {
		m.files("own", "homeserver.yaml", c[0])
		m.awaitMessage(s, c[1], c[2])
	}
	assert.Equal(t, 2, m.starts("chat"))

	b := m.bridge("meanwhile")
	m.awaitReady(b)
	assert.Equal(t, 1024, m.uploadLimit(), "a bridge still comes, on the config that was running")

	// Only Synapse can tell that this one is bad.
	m.files("own", "homeserver.yaml", edited+"enable_registration: yes\n")
	assert.Contains(t, m.await(s, "ConfigRejected"), "You have enabled open registration without any verification")
	m.requirePing(b, "meanwhile")
	starts := m.starts("chat")
	m.files("own", "homeserver.yaml", edited)
	m.settled(s)
	assert.Equal(t, starts, m.starts("chat"))
}

func TestOutputOfSynapsesGeneratorRuns(t *testing.T) {
	t.Parallel()
	for name, supplied := range map[string][]string{
		"alone": {"homeserver.yaml"}, "with its other files": {"homeserver.yaml", "chat.test.log.config", "chat.test.signing.key"},
	} {
		t.Run(name, func(t *testing.T) {
			m := withMatrix(parallel(t))
			generate := exec.CommandContext(m.Ctx, env.Python(), "-m", "synapse.app.homeserver",
				"--generate-config", "--server-name=chat.test", "--config-path=homeserver.yaml", "--report-stats=no")
			generate.Dir = t.TempDir()
			require.NoError(t, generate.Run())
			args := []string{"create", "configmap", "own", "-n", m.namespace}
			for _, file := range supplied {
				args = append(args, "--from-file="+filepath.Join(generate.Dir, file))
			}
			m.must("kubectl", args...)
			key, err := os.ReadFile(filepath.Join(generate.Dir, "chat.test.signing.key"))
			require.NoError(t, err)
			// Nothing may still lead to where it was generated.
			require.NoError(t, os.RemoveAll(generate.Dir))
			own := &corev1.ConfigMap{ObjectMeta: m.meta("own")}
			require.True(t, m.Exists(own))

			s, b := m.synapse(fromConfigMap), m.bridge("b")
			m.awaitReady(b, s)
			m.user("alice")
			text, _ := m.rendered(s)
			for _, name := range []string{"registration_shared_secret", "macaroon_secret_key", "form_secret"} {
				assert.Contains(t, own.Data["homeserver.yaml"], name+`: "`+string(m.secretData("chat-keys")[name])+`"`)
				assert.NotContains(t, text, name)
			}
			_, keptKey := m.publishedKeys()["ed25519:"+strings.Fields(string(key))[1]]
			assert.Equal(t, len(supplied) > 1, keptKey)
			assert.NoDirExists(t, generate.Dir)
			version := own.ResourceVersion
			require.True(t, m.Exists(own))
			assert.Equal(t, version, own.ResourceVersion, "the user's ConfigMap is never edited")
		})
	}
}

func TestOwnSettingsAndRegistrationsAreKept(t *testing.T) {
	m := withMatrix(parallel(t))
	token, turnSecret := rand.Text(), rand.Text()
	env.secrets.Add(token, turnSecret)
	m.files("own", "homeserver.yaml", "\uFEFF"+strings.ReplaceAll(ownConfig+`
x-plain: &plain {type: http, tls: no}
x-turn: &turn `+turnSecret+`
listeners:
  - <<: *plain   # behind the ingress
    port: 8080
    resources: [{names: [client]}]
enable_registration: off
max_upload_size: 010 # octal, to Synapse
turn_shared_secret: *turn
app_service_config_files:
  - /etc/synapse/hookshot.yaml
`, "\n", "\r\n"))
	m.Create(&corev1.Secret{ObjectMeta: m.meta("own"), StringData: map[string]string{
		"hookshot.yaml": "id: hookshot\r\nurl: ~\r\nas_token: t" + token + "\r\nhs_token: h" + token + "\r\nsender_localpart: hookshot\r\nnamespaces: {}\r\n",
	}})
	s := m.synapse(fromConfigMap,
		func(s *v1alpha1.Synapse) { s.Spec.Homeserver.Secret = &v1alpha1.LocalReference{Name: "own"} })
	irc, clash := m.heisenbridge(
		"irc",
		func(h *v1alpha1.Heisenbridge) { h.Spec.ConfigMap = &v1alpha1.LocalReference{Name: "irc"} },
	), m.bridge("hookshot")
	m.await(irc, "ConfigMapNotFound")
	m.files(
		"irc",
		"heisenbridge.yaml",
		"id: heisenbridge\nurl: http://127.0.0.1:9898\nas_token: 1234\nhs_token: 5678\nsender_localpart: heisenbridge\n"+
			"namespaces:\n  users:\n  - regex: '@irc_.*'\n    exclusive: yes\nheisenbridge: {displayname: Our bot}\n",
	)
	m.awaitReady(irc, s)

	assert.Equal(t, http.StatusOK, m.whoami("t"+token))
	assert.Equal(t, http.StatusUnauthorized, m.whoami("1234"), "a token from a ConfigMap is not used")
	assert.Equal(t, 8, m.uploadLimit())
	_, public := m.rendered(s)
	assert.ElementsMatch(t, []string{"server_name", "app_service_config_files"}, slices.Collect(maps.Keys(public)))
	assert.Equal(t, &v1alpha1.HomeserverConfiguration{ServerName: serverName}, s.Status.HomeserverConfiguration)
	assert.Contains(t, m.await(clash, "RegistrationRefused"), "the registration hookshot.yaml in homeserver.yaml")
	m.eventually(func(t *assert.CollectT) {
		var profile struct{ Displayname string }
		require.NoError(t,
			m.client(m.token(irc)).
				Call(m.Ctx, http.MethodGet, "/_matrix/client/v3/profile/@heisenbridge:chat.test", nil, &profile))
		require.Equal(t, "Our bot", profile.Displayname)
	})
}
