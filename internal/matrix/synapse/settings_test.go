package synapse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	withValues = "values: {serverName: chat.test}"
	withFile   = "secret: {name: own}"
	twoSources = ", settingsFrom: [{secretKeyRef: {name: a, key: a}}, {configMapKeyRef: {name: b, key: b}}]"
)

func filesIn(kind, name, key, content string) workload.Files {
	return workload.Files{From: object.Ref{Kind: kind, Name: name}, Data: map[string][]byte{key: []byte(content)}}
}

// readSpec reads a spec whose Secret holds file, if any. Its two entries of settingsFrom, if any, hold sources.
func readSpec(t *testing.T, spec, file string, sources ...string) (*Config, error) {
	s := &v1alpha1.Synapse{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &s.Spec))
	var secret workload.Files
	if file != "" {
		secret = filesIn("Secret", "own", homeserverFile, file)
	}
	if len(sources) == 0 {
		return Read(s, workload.Files{}, secret)
	}
	return Read(s, workload.Files{}, secret,
		filesIn("Secret", "a", "a", sources[0]), filesIn("ConfigMap", "b", "b", sources[1]))
}

func renderSpec(t *testing.T, spec, file string, sources ...string) (Base, Files, *yamldoc.Node) {
	c, err := readSpec(t, spec, file, sources...)
	require.NoError(t, err)
	keys := keyring.Keys{
		KeySigning:      "ed25519 a_test " + strings.Repeat("A", 43),
		keyMacaroon:     "m",
		keyForm:         "f",
		keyRegistration: "r",
	}
	require.NoError(t, c.FillKeys(keys, secretRef))
	base, files := c.Render(keys, workload.Kubernetes, DefaultImage)
	doc, err := yamldoc.Parse(files.Secret[secretsFile])
	require.NoError(t, err)
	return base, files, doc
}

func TestSettingsAreMergedInOrderAndStayInTheSecret(t *testing.T) {
	for first, file := range map[string]string{withValues: "", withFile: minimal + "turn_uris: [old]\n"} {
		base, files, doc := renderSpec(
			t,
			"homeserver: {"+first+twoSources+", settings: {email: {smtp_port: 3}, admin_contact: '010'}}",
			file,
			"email: {smtp_host: hunter21, smtp_port: 1}\nturn_uris: [a, b]\nuser_ips_max_age: 1d",
			"email: {smtp_port: 2, force_tls: no}\nturn_uris: [hunter22]\nuser_ips_max_age: null",
		)
		assert.Equal(t, "smtp_host: hunter21\nsmtp_port: 3\nforce_tls: no\n", doc.Get("email").String())
		assert.Equal(t, "- hunter22\n", doc.Get("turn_uris").String())
		assert.Equal(t, "null\n", doc.Get("user_ips_max_age").String(), "null is not the default of every setting")
		assert.True(t, doc.Get("admin_contact").IsString())
		assert.Equal(t, "server_name: chat.test\n", files.Public[homeserverFile])
		assert.NotContains(t, fmt.Sprint(base, files.Public), "hunter2")
		assert.Subset(t, files.Secrets(), []string{"hunter21", "hunter22"})
	}
}

func TestSettingsAsPeopleSaveThemGiveTheSameRevision(t *testing.T) {
	const clean, spec = "email:\n  smtp_host: mail\n", "homeserver: {" + withValues + twoSources + "}"
	want, _, _ := renderSpec(t, spec, "", clean, "{}")
	for _, saved := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), "---\n# Mail\n" + clean + "\n\n",
	} {
		got, _, _ := renderSpec(t, spec, "", saved, "{}")
		assert.Equal(t, want.Hash, got.Hash, "%q", saved)
	}
}

func TestBadSettingNamesWhereItIsFrom(t *testing.T) {
	large := func(key string) string { return key + ": " + strings.Repeat("x", 300<<10) }
	for _, c := range [][4]string{
		{"{}", "\nworker_app: hunter2", "{}", "a in Secret a: line 2: worker_app cannot be used"},
		{"{}", "{}", "listeners: [{type: http}]", "b in ConfigMap b: line 1: no listener serves"},
		{"{}", "turn_shared_secret_path: /hunter2", "{}", "a in Secret a: line 1: turn_shared_secret_path names a file"},
		{"{}", "a: [hunter2", "{}", "a in Secret a: line 1: "},
		{"{}", "hunter2", "{}", "a in Secret a: line 1: the file must be a map"},
		{"{}", large("admin_contact"), large("server_context"), "b in ConfigMap b: line 1: with these settings, the config passes the limit"},
		{"{daemonize: true}", "{}", "{}", "spec.homeserver.settings: daemonize cannot be used"},
		{"{server_name: other.test}", "{}", "{}", "spec.homeserver.settings: server_name differs"},
	} {
		_, err := readSpec(t, "homeserver: {"+withValues+twoSources+", settings: "+c[0]+"}", "", c[1], c[2])
		if assert.ErrorContains(t, err, c[3]) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := readSpec(t, "homeserver: {"+withFile+", settings: {enable_search: no}}", minimal+"daemonize: yes")
	assert.ErrorContains(t, err, "homeserver.yaml in Secret own: line 3: daemonize")
	_, err = readSpec(t, "homeserver: {"+withFile+", "+withValues+"}", minimal)
	assert.ErrorContains(t, err, "which spec.homeserver.values would hide")
}

func TestSettingThatSynapseWouldIgnoreIsRefused(t *testing.T) {
	const otherVersion = ", image: matrixdotorg/synapse:v9"
	read := func(name, image string) error {
		_, err := readSpec(t, "homeserver: {"+withValues+twoSources+"}"+image, "", "\n"+name+": hunter2", "{}")
		return err
	}
	for _, misspelt := range []string{"max_uplaod_size", "maxUploadSize", "max-upload-size", "max_upload_sizes"} {
		want := fmt.Sprintf("a in Secret a: line 2: Synapse has no setting %q: did you mean max_upload_size?", misspelt)
		assert.ErrorContains(t, read(misspelt, ""), want)
		assert.ErrorContains(t, read(misspelt, otherVersion), want)
	}
	for _, unknown := range []string{"smtp_host", "tls", strings.Repeat("x", 1000)} {
		assert.ErrorContains(t, read(unknown, ""), "remove it, or check its indentation")
		assert.NoError(t, read(unknown, otherVersion))
	}
	_, err := readSpec(t, "homeserver: {"+withFile+"}", minimal+"enable_group_creation: true")
	assert.NoError(t, err, "a whole file may keep the settings of earlier versions")
}

func TestSettingReplacesWhatCannotStandBesideIt(t *testing.T) {
	base, _, doc := renderSpec(t, "homeserver: {"+withFile+", settings: {turn_shared_secret: inline, "+
		"database: {name: psycopg2, args: {host: db, dbname: chat}}}}",
		minimal+"turn_shared_secret_path: /etc/turn\ndatabase: {name: sqlite3, args: {database: /data/a.db}}")
	assert.Nil(t, doc.Get("turn_shared_secret_path"))
	assert.Nil(t, doc.Get("database", "args", "database"))
	assert.Equal(t, "postgresql://db:5432/chat", base.Database)
}

func TestSettingsThatOpenSignUpAreSeen(t *testing.T) {
	c, err := readSpec(
		t,
		"homeserver: {"+withValues+", settings: {enable_registration: true, allow_guest_access: true}}",
		"",
	)
	require.NoError(t, err)
	assert.Equal(
		t,
		v1alpha1.HomeserverConfiguration{ServerName: "chat.test", RegistrationEnabled: true, OtherSignUp: true},
		c.Summary,
	)
}

func TestEachListenerHasAPortButMetricsAndTheManhole(t *testing.T) {
	base, _, doc := renderSpec(t, "homeserver: {"+withFile+"}, metrics: {}", minimal+`listeners:
- {port: 8008, type: metrics}
- {port: 8080, type: http, bind_addresses: [0.0.0.0], resources: [{names: [client, replication]}]}
- {port: 8448, type: http, bind_address: 127.0.0.1, resources: [{names: [federation]}]}
- {port: 9000, type: manhole, bind_addresses: [0.0.0.0]}`)
	names, routes := workload.Names{Name: "chat"}, map[int32]int32{}
	for _, port := range Service(names, &Revision{Base: base}).Spec.Ports {
		for _, target := range Deployment(names, Revision{Base: base}).Spec.Template.Spec.Containers[0].Ports {
			if target.Name == port.TargetPort.StrVal {
				routes[port.Port] = target.ContainerPort
			}
		}
	}
	assert.Equal(
		t,
		map[int32]int32{8008: 8080, 8080: 8008, 8448: 8448},
		routes,
		"8008, where a route leads, serves clients",
	)
	assert.Contains(t, base.Pod.MorePorts, workload.Port{Name: "metrics", Number: 9001})
	listeners := doc.Get("listeners").String()
	assert.Equal(t, 1, strings.Count(listeners, "bind_address"), "the others listen on both families")
	assert.Contains(t, listeners, "127.0.0.1")
	assert.NotContains(t, listeners, "replication")
}

func TestPublicAddressGoesIntoAnyConfig(t *testing.T) {
	own := minimal + `public_baseurl: https://old.test/
listeners: [{port: 8008, type: http, resources: [{names: [client]}]}, {port: 8448, type: http, resources: [{names: [federation]}]}]`
	for _, c := range [][5]string{
		{withValues, "", "https://matrix.test", "https://matrix.test/", "matrix.test:443"},
		{withFile, own, "https://matrix.test:8443/", "https://matrix.test:8443/", "matrix.test:8443"},
	} {
		_, _, doc := renderSpec(t, fmt.Sprintf("homeserver: {%s}, public: {url: %q}", c[0], c[2]), c[1])
		main := doc.Get("listeners").Items()[0]
		assert.Equal(t, c[3], doc.Get("public_baseurl").Text())
		assert.Equal(t, c[4], main.Get("additional_resources", "/.well-known/matrix", "config", "server").Text())
		assert.True(t, main.Get("x_forwarded").Truthy() && serves(main, "federation"))
	}
	_, _, doc := renderSpec(t, "homeserver: {"+withFile+"}, public: {url: 'https://a.test'}",
		minimal+"listeners: [{port: 8008, type: http, resources: [{names: [client]}]}]")
	assert.NotContains(t, doc.String(), "federation", "an address does not turn federation on")
}

func TestVolumesSharedSecretIsUsedOnlyIfAskedForAndNoUserIsDeclared(t *testing.T) {
	for _, c := range []struct {
		spec, file string
		inherited  bool
	}{
		{"homeserver: {keysOnVolume: true, " + withValues + "}", "", true},
		{"homeserver: {keysOnVolume: true, " + withValues + "}, users: [{name: a}]", "", false},
		{"homeserver: {keysOnVolume: true, " + withFile + "}", minimal, false},
	} {
		config, err := readSpec(t, c.spec, c.file)
		require.NoError(t, err)
		assert.Equal(
			t,
			c.inherited,
			strings.Contains(fmt.Sprint(config.onVolume(nil).Settings), keyRegistration),
			c.spec,
		)
	}
}

func TestPodIsPlacedAsTheSpecSays(t *testing.T) {
	const placement = `nodeSelector: {disk: ssd}, tolerations: [{key: chat, operator: Exists}], priorityClassName: high,
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}`
	var want corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+placement+"}"), &want))
	base, _, _ := renderSpec(t, "homeserver: {"+withValues+"}, "+placement, "")
	pod := Deployment(workload.Names{}, Revision{Base: base}).Spec.Template.Spec
	assert.Equal(t, want, corev1.PodSpec{
		NodeSelector:      pod.NodeSelector,
		Tolerations:       pod.Tolerations,
		Affinity:          pod.Affinity,
		PriorityClassName: pod.PriorityClassName,
	})
}

func TestSharedSecretThatLeavesTheConfigIsRevoked(t *testing.T) {
	fill := func(keys keyring.Keys, spec, file string) string {
		c, err := readSpec(t, "homeserver: {"+spec+"}", file)
		require.NoError(t, err)
		require.NoError(t, c.FillKeys(keys, secretRef))
		return keys[keyRegistration]
	}
	for first, file := range map[string]string{withValues: "", withFile: minimal} {
		keys := keyring.Keys{}
		assert.Equal(t, "leaked", fill(keys, first+", settings: {registration_shared_secret: leaked}", file))
		generated := fill(keys, first, file)
		assert.NotContains(t, []string{"", "leaked"}, generated)
		assert.Equal(t, generated, fill(keys, first, file))

		delete(keys, keyOrigin) // As b3590fb stored them.
		assert.Equal(t, first == withValues, fill(keys, first, file) == generated)
	}
}

func TestDatabaseArgumentsNeedNoDriverBesideThem(t *testing.T) {
	_, _, doc := renderSpec(
		t,
		"homeserver: {"+withValues+twoSources+", settings: {database: {name: psycopg2, args: {host: db}}}}",
		"",
		"database: {args: {password: hunter2}}",
		"{}",
	)
	assert.Equal(t, "hunter2", doc.Get("database", "args", "password").Text())

	c, err := readSpec(t, "homeserver: {"+withValues+", settings: {database: {args: {sslmode: verify-full}}}}", "")
	require.NoError(t, err)
	c.UsePostgreSQL(postgres.Connection{Host: "db", Port: 5432, Database: "synapse"})
	assert.Equal(t, "verify-full", c.doc.Get("database", "args", "sslmode").Text())
	assert.Equal(t, "postgresql://db:5432/synapse", c.Database())
}

func TestTextFileHidesNoTemplatesOfTheImage(t *testing.T) {
	s := &v1alpha1.Synapse{}
	s.Spec.Image = "example.com/own"
	for key, want := range map[string]string{"turn.txt": "/templates", "sso_error.html": secretsDir} {
		secret := filesIn("Secret", "own", homeserverFile, minimal+"templates: {custom_template_directory: /templates}")
		secret.Data[key] = []byte("text")
		c, err := Read(s, workload.Files{}, secret)
		require.NoError(t, err)
		assert.Equal(t, want, c.doc.Get("templates", "custom_template_directory").Text())
	}
}

func TestFurtherListenerOnLoopbackStaysInThePod(t *testing.T) {
	c, err := readSpec(t, "homeserver: {"+withFile+"}", minimal+`metrics_port: 9100
listeners:
- {port: 8008, type: http, bind_addresses: ['::1'], resources: [{names: [client]}]}
- {port: 8009, type: http, bind_addresses: ['::1', localhost], resources: [{names: [client]}]}
- {port: 8010, type: metrics, bind_addresses: [127.0.0.1, 10.0.0.1]}
`)
	require.NoError(t, err)
	assert.Equal(t, []workload.Port{{Name: "port-8010", Number: 8010, InService: 8010}}, c.morePorts)
	var private []bool
	for _, listener := range c.doc.Get("listeners").Items() {
		private = append(private, isPrivate(listener))
	}
	assert.Equal(t, []bool{false, true, false, true}, private)
}
