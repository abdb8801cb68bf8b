package conformance

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
	"pawl.dev/pawl/test/stack"
)

// In each of these, PATH is a file that Synapse reads.
var readFiles = []string{
	"tls_certificate_path: PATH\n" + tlsListener, "tls_private_key_path: PATH\n" + tlsListener,
	"federation_custom_ca_list: [PATH]", "key_server_signing_keys_path: PATH", "turn_shared_secret_path: PATH",
	"recaptcha_private_key_path: PATH", "recaptcha_public_key_path: PATH", "worker_replication_secret_path: PATH",
	"matrix_authentication_service: {enabled: true, secret_path: PATH}", "oembed: {additional_providers: [PATH]}",
	"manhole_settings: {ssh_priv_key_path: PATH}", "manhole_settings: {ssh_pub_key_path: PATH}",
	"oidc_config: {client_secret_path: PATH}", "oidc_providers: [{client_secret_path: PATH}]",
	"oidc_providers: [{client_secret_jwt_key: {key_file: PATH}}]",
	"saml2_config: {config_path: PATH}", "saml2_config: {sp_config: {metadata: {local: [PATH]}}}",
	"saml2_config: {sp_config: {cert_file: PATH}}", "database: {name: psycopg2, args: {host: db, sslrootcert: PATH}}",
}

const (
	clientListener = "{port: 8008, type: http, resources: [{names: [client]}]}"
	tlsListener    = "listeners: [" + clientListener + ", {port: 8448, type: http, tls: true}]"
	oneProcess     = "cannot be used, because Pawl runs one process"
)

// refused maps a setting to a part of the cause.
var refused = map[string]string{
	"worker_app: synapse.app.generic_worker":        oneProcess,
	"worker_name: a":                                oneProcess,
	"daemonize: true":                               oneProcess,
	"databases: {a: {}}":                            oneProcess,
	"instance_map: {scribe: {host: a, port: 9093}}": oneProcess,
	"stream_writers: {events: [scribe]}":            oneProcess,
	"stream_writers: {typing: scribe}":              oneProcess,
	"federation_sender_instances: [a]":              oneProcess,
	"federation_sender_instances: []":               oneProcess,
	"pusher_instances: [master, a]":                 oneProcess,
	"run_background_tasks_on: a":                    oneProcess,
	"notify_appservices_from_worker: a":             oneProcess,
	"update_user_directory_from_worker: a":          oneProcess,
	"media_instance_running_background_jobs: a":     oneProcess,
	"auto_accept_invites: {worker_to_run_on: a}":    oneProcess,
	"outbound_federation_restricted_to: [a]":        oneProcess,
	"send_federation: false":                        oneProcess,
	"start_pushers: no":                             oneProcess,
	"notify_appservices: false":                     oneProcess,
	"update_user_directory: false":                  oneProcess,
	"enable_media_repo: false":                      oneProcess,
	"redis: {enabled: true, path: a, password_path: a, certificate_file: a, private_key_file: a, ca_file: a, ca_path: a}": oneProcess,

	"bind_port: 8448\nbind_host: a\nunsecure_port: 8008":                "would replace all listeners",
	"listeners: [" + clientListener + ", {port: 1, type: replication}]": "must be http, metrics or manhole",
	"listeners: [" + clientListener + ", " + clientListener + "]":       "two listeners have this port",
	"listeners: [" + strings.Repeat(clientListener+",", 17) + "]":       "limit of 16",
	"manhole: 8008":   "two listeners have this port",
	"log_file: a.log": "use log_config",
	"app_service_config_files: [/etc/absent]":                            "would not start without the registration",
	"user_consent: {template_dir: /etc/consent}":                         "names a folder that the pod does not have",
	"saml2_config: {sp_config: {attribute_map_dir: /etc/maps}}":          "names a folder that the pod does not have",
	"backup_media_store_path: /mnt/media_store":                          "copied onto itself",
	"database: {name: psycopg2, args: {host: /var/run/postgresql}}":      "no PostgreSQL runs in Synapse's pod",
	"database: {name: psycopg2, args: {dbname: synapse, user: synapse}}": "no PostgreSQL runs in Synapse's pod",
}

// fitted maps a setting to a part of what Synapse gets.
var fitted = map[string]string{
	"media_store_path: /srv/media":               "media_store_path: /data/media\n",
	"backup_media_store_path: /mnt/copy":         "backup_media_store_path: /data/copy\n",
	"database_path: /srv/a.db":                   "database: /data/a.db\n",
	"log_config: /etc/absent":                    "log_config: /config/log.config\n",
	"signing_key_path: /etc/absent":              "signing_key_path: /secrets/signing.key\n",
	"macaroon_secret_key_path: /etc/given":       "macaroon_secret_key: content\n",
	"form_secret_path: /etc/given":               "form_secret: content\n",
	"metrics_port: 9100\nmetrics_bind_host: ::1": "- port: 9100\n",

	"registration_shared_secret_path: /etc/given":                                                                  "registration_shared_secret: content\n",
	"media_storage_providers: [{module: file_system, config: {directory: /mnt/b}}]":                                "directory: /data/b\n",
	"modules: [{module: a.B, config: {rules_file: /etc/given}}]":                                                   "rules_file: /secrets/file-given\n",
	"templates: {custom_template_directory: /etc/templates}":                                                       "custom_template_directory: /secrets\n",
	"email: {template_dir: res/templates}":                                                                         "template_dir: /secrets\n",
	"sso: {template_dir: /data/templates}":                                                                         "template_dir: /data/templates\n",
	"account_validity: {account_renewed_html_path: a.html, invalid_token_html_path: a.html}":                       "invalid_token_html_path: a.html\n",
	"listeners: [" + clientListener + ", {path: /run/a.sock, type: http}]":                                         "path: /tmp/a.sock\n",
	"listeners: [" + clientListener + ", {port: 9000, type: manhole, bind_address: '::', bind_addresses: ['::']}]": "type: manhole\n    bind_addresses:\n      - \"127.0.0.1\"\n",

	"instance_map: {main: {host: a, port: 1}}\nstream_writers: {events: [master]}": "- master\n",
	"saml2_config: {enabled: false, config_path: /etc/absent}":                     "config_path: /etc/absent\n",
	"tls_certificate_path: /etc/absent\nsend_federation: true":                     "send_federation: true\n",
}

// These need nothing. Only a worker or a daemon reads the first group, and the others are not what their names suggest,
// or are the address of a service elsewhere.
var harmless = strings.Fields(`
	worker_daemonize worker_listeners worker_log_config worker_main_http_uri worker_manhole worker_pid_file
	worker_replication_host worker_replication_http_port worker_replication_http_tls worker_replication_port
	worker_replication_secret pid_file

	worker file soft_file_limit user_directory rc_user_directory smtp_host smtp_port`)

// fit returns the settings that Synapse would get.
func fit(setting string) (string, error) {
	c, err := synapse.Read(&v1alpha1.Synapse{}, workload.Files{}, workload.Files{
		From: object.Ref{Kind: "Secret", Name: "own"},
		Data: map[string][]byte{
			"homeserver.yaml": []byte("server_name: a\nreport_stats: no\n" + setting),
			"given":           []byte("content"), "a.html": []byte("<p>"),
		},
	})
	keys := keyring.Keys{}
	if err == nil {
		err = c.CheckDatabase("", "")
	}
	if err == nil {
		err = c.FillKeys(keys, object.Ref{})
	}
	if err != nil {
		return "", err
	}
	_, files := c.Render(keys, workload.Kubernetes, synapse.DefaultImage)
	return string(files.Secret["secrets.yaml"]), nil
}

func TestSettingsAreFittedToOnePodOrRefused(t *testing.T) {
	for _, setting := range readFiles {
		for path, want := range map[string]string{"/etc/given": "/secrets/file-given", "/data/absent": "/data/absent"} {
			got, err := fit(strings.ReplaceAll(setting, "PATH", path))
			assert.NoError(t, err, setting)
			assert.Contains(t, got, " "+want+"\n", setting)
		}
		_, err := fit(strings.ReplaceAll(setting, "PATH", "/etc/absent"))
		assert.ErrorContains(t, err, "names a file that the pod does not have", setting)
	}
	for setting, cause := range refused {
		_, err := fit(setting)
		assert.ErrorContains(t, err, cause, setting)
	}
	for setting, want := range fitted {
		got, err := fit(setting)
		assert.NoError(t, err, setting)
		assert.Contains(t, got, want, setting)
	}
}

// A new version of Synapse fails this test until its new settings have a case above.
func TestEverySettingOfSynapseThatNamesAPlaceHasACase(t *testing.T) {
	cases := strings.Join(slices.Concat(readFiles, harmless), " ")
	for _, table := range []map[string]string{refused, fitted} {
		for setting := range table {
			cases += " " + setting
		}
	}
	known := regexp.MustCompile(`\w+`).FindAllString(cases, -1)
	// A setting is a quoted word, or a field of a model.
	word := regexp.MustCompile(`(?m)"([a-z_0-9]+)"|^    ([a-z_0-9]+): (?:File|Directory)Path`)
	place := regexp.MustCompile(`(^|_)(paths?|files?|dirs?|directory|folder|socket|listeners?|port|host|bind|manhole|` +
		`instances?|workers?|writers|pid|daemonize|redis)(_|$)`)
	var places int
	for file, source := range configSources(t) {
		for _, match := range word.FindAllStringSubmatch(source, -1) {
			if name := match[1] + match[2]; place.MatchString(name) {
				places++
				assert.True(t, slices.Contains(known, name), "%s in %s", name, file)
			}
		}
	}
	assert.Greater(t, places, 80)
}

// A new version of Synapse fails this test until setting_names.txt has its settings.
func TestPawlKnowsTheSettingsThatSynapseReads(t *testing.T) {
	read := regexp.MustCompile(`\bconfig(?:\.\w+\(|\[|,)\s*"(\w+)[".]|"(\w+)"\s+(?:not )?in config\b|` +
		`option_name="(\w+)"|"(\w+_instances)"`)
	names := map[string]bool{}
	for _, source := range configSources(t) {
		for _, match := range read.FindAllStringSubmatch(source, -1) {
			names[strings.Join(match[1:], "")] = true
		}
	}
	delete(names, "args") // It is read from the section on the database.
	listed, err := os.ReadFile("../../internal/matrix/synapse/setting_names.txt")
	require.NoError(t, err)
	assert.Equal(t, slices.Sorted(maps.Keys(names)), strings.Fields(string(listed)))
}

// configSources returns each file with which the real Synapse reads its config.
func configSources(t *testing.T) map[string]string {
	found, err := exec.CommandContext(t.Context(), python(t), "-c",
		"import importlib.util; print(importlib.util.find_spec('synapse').submodule_search_locations[0])").Output()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(found)), "config", "[a-z]*.py"))
	require.NoError(t, err)
	sources := map[string]string{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		sources[filepath.Base(file)] = string(content)
	}
	return sources
}

func python(t *testing.T) string {
	programs, err := stack.Temporary(t.TempDir())
	require.NoError(t, err)
	return programs.Python()
}

func TestListenersFallBackToIPv4OnlyWhereTheKernelHasNoIPv6(t *testing.T) {
	launcher := synapse.Deployment(workload.Names{}, synapse.Revision{Base: synapse.Base{Prepared: true}}).
		Spec.Template.Spec.Containers[0].Command[2]
	folder := t.TempDir()
	settings, output := filepath.Join(folder, "secrets.yaml"), filepath.Join(folder, "listeners.yaml")
	rendered, err := fit("listeners: [" + clientListener + ", {port: 9000, type: manhole}]")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(settings, []byte(rendered), 0o600))
	const report = "import sys, yaml; print([l['bind_addresses'] for f in sys.argv[2:] for l in yaml.safe_load(open(f))['listeners']])"
	for hasIPv6, want := range map[string]string{"True": "[]\n", "False": "[['0.0.0.0'], ['127.0.0.1']]\n"} {
		kernel := "import socket; socket.has_dualstack_ipv6 = lambda: " + hasIPv6 + "\n"
		overrides, err := exec.CommandContext(t.Context(), python(t), "-c", kernel+launcher,
			folder, settings, output, "python", "-c", report).CombinedOutput()
		require.NoError(t, err, "%s", overrides)
		assert.Equal(t, want, string(overrides))
	}
}
