package synapse

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/workload"
)

const minimal = "server_name: chat.test\nreport_stats: no\n"

var secretRef = object.Ref{Kind: "Secret", Name: "keys"}

func read(file string, others map[string][]byte) (*Config, error) {
	data := map[string][]byte{homeserverFile: []byte(file)}
	maps.Copy(data, others)
	return Read(&v1alpha1.Synapse{}, workload.Files{From: object.Ref{Kind: "ConfigMap", Name: "own"}, Data: data},
		workload.Files{})
}

// render returns the files, and what Synapse would read from both.
func render(t *testing.T, c *Config, keys keyring.Keys) (Files, *yamldoc.Node) {
	require.NoError(t, c.FillKeys(keys, secretRef))
	_, files := c.Render(keys, workload.Kubernetes, DefaultImage)
	merged, err := yamldoc.Parse(append([]byte(files.Public[homeserverFile]), files.Secret[secretsFile]...))
	require.NoError(t, err)
	return files, merged
}

func mustRead(t *testing.T, file string, others map[string][]byte) *Config {
	c, err := read(file, others)
	require.NoError(t, err)
	return c
}

func TestConfigThatCannotWorkNamesItsLine(t *testing.T) {
	twins := map[string][]byte{
		"a.yaml":   []byte("{id: a, url: ~, as_token: a, hs_token: a, sender_localpart: a, namespaces: {}}"),
		"bad.yaml": []byte("id: 5"),
	}
	for file, want := range map[string]string{
		"report_stats: no\n":                                 "server_name must be set",
		"server_name: a\n":                                   "report_stats is missing",
		minimal + "daemonize: yes\n":                         "line 3: daemonize cannot be used",
		minimal + "listeners: []\n":                          "line 3: no listener serves `client`",
		minimal + "database: {name: mysql}\n":                "line 3: database.name must be",
		minimal + "signing_key: a b c\n":                     "line 3: the signing key must be",
		minimal + registrationList + ": a.yaml":              "line 3: app_service_config_files must be a list",
		minimal + registrationList + ": [a.yaml, /x/a.yaml]": `its id "a" is already that of a.yaml`,
		minimal + registrationList + ": [bad.yaml]":          "bad.yaml in ConfigMap own: line 1: id must be set to text",
		minimal + "listeners: [{port: '80', type: http, resources: [{names: [client]}]}]": "line 3: port must be a number",
	} {
		_, err := read(file, twins)
		assert.ErrorContains(t, err, want)
	}
}

func TestPathsAreFittedToThePod(t *testing.T) {
	_, doc := render(t, mustRead(t, minimal+`
database: {name: sqlite3, args: {database: /home/me/hs.db}}
media_store_path: /data/files/media
log_config: /home/me/absent.config
turn_shared_secret_path: /etc/turn
recaptcha_public_key_path: on-the-volume
`, map[string][]byte{"turn": []byte("x")}), keyring.Keys{})
	assert.Equal(t, "/data/hs.db", doc.Get("database", "args", "database").Text())
	for key, want := range map[string]string{
		"media_store_path": "/data/files/media", "log_config": "/config/log.config",
		"turn_shared_secret_path": "/secrets/file-turn", "recaptcha_public_key_path": "on-the-volume",
	} {
		assert.Equal(t, want, doc.Get(key).Text())
	}
}

func TestNoSecretStaysInTheConfigMap(t *testing.T) {
	c := mustRead(t, minimal+`# old: hunter2
x-shared: &shared hunter2
email: {smtp_host: mail, smtp_pass: *shared}
modules: [{module: a.B, config: {anything: hunter2b}}]
database: {name: psycopg2, args: {cp_max: 7, database: old}}
harmless: hunter2d
`, nil)
	c.UsePostgreSQL(postgres.Connection{Host: "db", Port: 5432, Database: "synapse", User: "me", Password: "hunter2c"})
	assert.Equal(t, "postgresql://db:5432/synapse", c.Database())
	files, doc := render(t, c, keyring.Keys{})
	assert.Equal(t, "server_name: chat.test\n", files.Public[homeserverFile])
	assert.Equal(t, "hunter2d", doc.Get("harmless").Text())
	assert.Equal(t, "hunter2", doc.Get("email", "smtp_pass").Text())
	assert.Equal(t, "cp_max: 7\nhost: db\nport: 5432\ndbname: synapse\nuser: me\npassword: hunter2c\n",
		doc.Get("database", "args").String())
}

func TestKeysAreGeneratedOnceAndOutliveTheirLineInTheFile(t *testing.T) {
	keys := keyring.Keys{}
	_, doc := render(t, mustRead(t, minimal+"macaroon_secret_key: mine\n", nil), keys)
	assert.Equal(t, keys[keyRegistration], doc.Get(keyRegistration).Text(), "users can be added with an own file too")
	assert.NotEmpty(t, keys[keyRegistration])
	first := maps.Clone(keys)
	_, doc = render(t, mustRead(t, minimal, nil), keys)
	assert.Equal(t, first, keys)
	assert.Equal(t, "mine", doc.Get(keyMacaroon).Text())

	assert.ErrorContains(t, mustRead(t, minimal+"signing_key: "+keyring.SigningKey(), nil).FillKeys(keys, secretRef),
		"another signing key")
	delete(keys, KeySigning)
	assert.ErrorContains(t, mustRead(t, minimal, nil).FillKeys(keys, secretRef), "No new one is made")
}

func TestOpenRegistrationIsAskedForByName(t *testing.T) {
	for open, setting := range map[bool]string{false: "registration_requires_token", true: "enable_registration_without_verification"} {
		doc := fromValues(
			&v1alpha1.HomeserverValues{EnableRegistration: true, EnableRegistrationWithoutVerification: open})
		assert.True(t, doc.Get(setting).Truthy())
		assert.Equal(t, open, doc.Get("enable_registration_without_verification").Truthy())
	}
}

func TestEveryValueOfTheUsersFilesIsKeptOutOfMessages(t *testing.T) {
	file := minimal + "modules: [{config: {bind: hunter22}}]\nharmless: hunter23\nturn_shared_secret_path: /etc/turn\n"
	files, _ := render(t, mustRead(t, file, map[string][]byte{"turn": []byte("hunter24\n")}), keyring.Keys{})
	assert.Subset(t, files.Secrets(), []string{"hunter22", "hunter23", "hunter24"})
	assert.NotContains(t, files.Secrets(), "/secrets/file-turn")
}

// Another hash for the same config restarts every Synapse at an upgrade of Pawl, which the changelog must then say.
func TestHashOfAConfigChangesOnlyOnPurpose(t *testing.T) {
	keys := keyring.Keys{
		KeySigning:      "ed25519 a_test " + strings.Repeat("A", 43),
		keyMacaroon:     "m",
		keyForm:         "f",
		keyRegistration: "r",
	}
	c := mustRead(t, minimal+"max_upload_size: 1M\nemail: {smtp_pass: hunter2}\n", nil)
	base, _ := c.Render(keys, workload.Kubernetes, "matrixdotorg/synapse:v1.163.2")
	assert.Equal(t, "fa1a452f79c7", base.Hash)
}

func TestOtherWaysToSignUpAreSeen(t *testing.T) {
	for setting, open := range map[string]bool{
		"": false, "allow_guest_access: no": false, "cas_config: {enabled: false}": false, "oidc_providers: []": false,
		"allow_guest_access: yes": true, "cas_config: {enabled: true}": true, "oidc_providers: [{idp_id: a}]": true,
	} {
		assert.Equal(t, open, mustRead(t, minimal+setting, nil).Summary.OtherSignUp, setting)
	}
}

func TestDSNIsRefused(t *testing.T) {
	c := mustRead(t, minimal+"database: {name: psycopg2, args: {dsn: host=db}}\n", nil)
	assert.ErrorContains(t, c.CheckDatabase("", ""), "database.args.dsn")
}

func TestRelativePathsOfSynapseOperatorStartAtTheRoot(t *testing.T) {
	imported := &v1alpha1.Synapse{}
	imported.Spec.Homeserver.KeysOnVolume = true
	readImported := func(lines string) (*Config, error) {
		return Read(
			imported,
			workload.Files{Data: map[string][]byte{homeserverFile: []byte(minimal + lines)}},
			workload.Files{},
		)
	}
	c, err := readImported("signing_key_path: data/chat.signing.key\n" + registrationList + ": [./data/irc.yaml]")
	require.NoError(t, err)
	assert.Equal(t, "/data/chat.signing.key", c.signingKeyFile)
	assert.Equal(t, []string{"/data/irc.yaml"}, c.own)

	_, err = readImported("media_store_path: data/media")
	assert.ErrorContains(t, err, "line 3: media_store_path is relative: write /data/media if the data is where "+
		"synapse-operator kept it, or /data/data/media if")
	_, err = readImported("database: {name: sqlite3, args: {database: data/homeserver.db}}")
	assert.ErrorContains(t, err, "database.args.database is relative")
	_, err = readImported("database: {name: psycopg2, args: {database: data}}")
	assert.NoError(t, err)

	c = mustRead(t, minimal+"media_store_path: data/media", nil)
	assert.Equal(t, "/data/data/media", c.doc.Get("media_store_path").Text(), "a server of Pawl's own keeps its data")
}
