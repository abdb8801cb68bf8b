package bridge

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
	"pawl.dev/pawl/test/seeded"
)

var named = metav1.ObjectMeta{Namespace: "ns", Name: "b"}

func files(key, content string) workload.Files {
	return workload.Files{
		From: object.Ref{Kind: "ConfigMap", Name: "own"},
		Data: map[string][]byte{key: []byte(content)},
	}
}

func TestOfferIsTheSameWhateverTheHomeserver(t *testing.T) {
	generic := &v1alpha1.Bridge{
		ObjectMeta: named,
		Spec: v1alpha1.BridgeSpec{
			Namespaces: v1alpha1.Namespaces{Users: []v1alpha1.Namespace{{Regex: "@b_.*:${serverName}"}}},
		},
	}
	for _, obj := range []v1alpha1.Appservice{&v1alpha1.Heisenbridge{ObjectMeta: named}, &v1alpha1.MautrixSignal{ObjectMeta: named}, generic} {
		keys := keyring.Keys{}
		before, err := Of(obj).Render(Sources{Keys: keys})
		require.NoError(t, err)
		after, err := Of(obj).Render(Sources{Keys: keys, Homeserver: Homeserver{ServerName: "chat.test"}})
		require.NoError(t, err)
		assert.Equal(t, before.Offer, after.Offer)
		assert.NotContains(t, after.Registration.File, "${")
	}
}

func TestPickleKeyIsNeverReplaced(t *testing.T) {
	signal, keys := Of(&v1alpha1.MautrixSignal{ObjectMeta: named}), keyring.Keys{"encryption.pickle_key": "first"}
	_, err := signal.Render(Sources{Keys: keys, Config: files(signalFile, "encryption: {pickle_key: second}")})
	assert.ErrorContains(t, err, "gives another encryption.pickle_key than Secret b-mautrixsignal-keys")
	assert.Equal(t, "first", keys["encryption.pickle_key"])
}

func TestSecretsAreFoundInTheEnvironmentAndInTOML(t *testing.T) {
	rendered, err := Of(&v1alpha1.Bridge{ObjectMeta: named, Spec: v1alpha1.BridgeSpec{
		Env:    []corev1.EnvVar{{Name: "HARMLESS", Value: "from the environment"}, {Name: "MODE", Value: "plain"}},
		Config: &v1alpha1.BridgeConfig{Template: "[remote]\nharmless = \"from the file\"\nmode = \"plain\"\n"},
	}}).Render(Sources{Keys: keyring.Keys{}})
	require.NoError(t, err)
	assert.Subset(t, rendered.Secrets, []string{"from the environment", "from the file"})
	assert.NotContains(t, rendered.Secrets, "plain")
}

func TestMautrixBridgesDoNotLogMessages(t *testing.T) {
	levelOf := func(obj v1alpha1.Appservice, own workload.Files) string {
		rendered, err := Of(obj).Render(Sources{Keys: keyring.Keys{}, Config: own})
		require.NoError(t, err)
		doc, err := yamldoc.Parse(rendered.Files["config.yaml"])
		require.NoError(t, err)
		return doc.Get("logging", "min_level").Text()
	}
	signal := &v1alpha1.MautrixSignal{ObjectMeta: named}
	assert.Equal(t, "info", levelOf(signal, workload.Files{}))
	assert.Equal(t, "info", levelOf(signal, files(signalFile, "logging: {writers: [{type: stdout}]}")))
	assert.Equal(t, "debug", levelOf(signal, files(signalFile, "logging: {min_level: debug}")))

	manual, err := os.ReadFile("../../../docs/reference/bridges.md")
	require.NoError(t, err)
	var whatsapp v1alpha1.Bridge
	require.NoError(t, yaml.Unmarshal(regexp.MustCompile("kind: Bridge\n[^`]*").Find(manual), &whatsapp))
	assert.Equal(t, "info", levelOf(&whatsapp, workload.Files{}))
}

func TestSignalsExampleConfigIsMadeToWork(t *testing.T) {
	signal := &v1alpha1.MautrixSignal{
		ObjectMeta: named,
		Spec:       v1alpha1.MautrixSignalSpec{Admins: []v1alpha1.UserID{"@me:chat.test"}},
	}
	signal.Spec.Synapse.Name = "chat"
	sources := Sources{
		Keys:       keyring.Keys{},
		Homeserver: Homeserver{ServerName: "chat.test"},
		Config: files(signalFile, `
network: {device_name: ours}
homeserver: {address: "http://example.localhost:8008", domain: example.com}
appservice: {id: signal, hostname: 127.0.0.1, bot: {username: signalbot}, username_template: "signal_{{.}}", as_token: This value is generated}
database: {type: postgres, uri: "`+exampleDatabase+`"}
bridge: {permissions: {"*": relay, example.com: user, "@admin:example.com": admin}}
encryption: {pickle_key: mine}
provisioning: {shared_secret: disable}
public_media: {signing_key: generate}
`),
	}
	rendered, err := Of(signal).Render(sources)
	require.NoError(t, err)
	doc, err := yamldoc.Parse(rendered.Files[signalFile])
	require.NoError(t, err)
	for want, keys := range map[string][]string{
		"ours": {"network", "device_name"}, "http://chat.ns.svc:8008": {"homeserver", "address"}, "0.0.0.0": {"appservice", "hostname"},
		"file:/data/signal.db?_txlock=immediate": {"database", "uri"}, "disable": {"provisioning", "shared_secret"},
		sources.Keys["as_token"]: {"appservice", "as_token"}, sources.Keys["public_media.signing_key"]: {"public_media", "signing_key"},
	} {
		assert.Equal(t, want, doc.Get(keys...).Text())
	}
	assert.Equal(t, "\"*\": relay\nchat.test: user\n\"@me:chat.test\": admin\n",
		doc.Get("bridge", "permissions").String())
	assert.Equal(t, "@signalbot:chat.test", rendered.BotUserID)
	assert.Contains(t, rendered.Registration.File, `"^@signal_.*:chat\\.test$"`)
	assert.Equal(t, "mine", sources.Keys["encryption.pickle_key"])
}

func TestHeisenbridgeGetsOnlyNamespacesThatItAccepts(t *testing.T) {
	for users, accepted := range map[string]bool{
		"[{regex: '@irc/.+', exclusive: yes}, {regex: '@bot:chat', exclusive: yes}]": true,
		"[{regex: '^@irc_.*', exclusive: yes}]":                                      false,
		"[{regex: '@irc_.*', exclusive: no}]":                                        false,
		"[]":                                                                         false,
	} {
		sources := Sources{
			Keys:   keyring.Keys{},
			Config: files(heisenbridgeFile, "sender_localpart: bot\nnamespaces: {users: "+users+"}"),
		}
		_, err := Of(&v1alpha1.Heisenbridge{ObjectMeta: named}).Render(sources)
		assert.Equal(t, accepted, err == nil, users)
	}
}

func TestTemplate(t *testing.T) {
	p := placeholders{
		fixed:  map[string]string{"id": "irc"},
		keys:   keyring.Keys{"generated.k": "made"},
		secret: files("token", "${id}\n"),
	}
	filled, err := p.fill([]byte("\uFEFFa: ${id} $id $${id}\r\nb = ${ generated.k }\r\nc: ${secret.token}"))
	require.NoError(t, err)
	assert.Equal(t, "a: irc $id ${id}\nb = made\nc: \"${id}\"", filled)
	for template, want := range map[string]string{
		"\n${typo}": "line 2: a placeholder is not known", "${id": "line 1", "${secret.absent}": "has no key absent",
		`a: "${secret.token}"`: "no quotes around it", "a: x://me:${secret.token}@host": "whole value",
	} {
		_, err := p.fill([]byte(template))
		assert.ErrorContains(t, err, want)
	}
}

func TestSecretInATemplateStaysText(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a\"'\\\n\t#: {}$\u2028\u0085😀")))).
			Draw(t, "value")
		filled, err := placeholders{secret: files("k", value)}.fill([]byte(`{"a": ${secret.k}}`))
		require.NoError(t, err)
		var asJSON struct{ A string }
		require.NoError(t, json.Unmarshal([]byte(filled), &asJSON))
		asYAML, err := yamldoc.Parse([]byte(filled))
		require.NoError(t, err)
		require.Equal(t, []string{text.Value([]byte(value)), asJSON.A}, []string{asJSON.A, asYAML.Get("a").Text()})
	})
}

func TestConfigCanComeFromASecretAlone(t *testing.T) {
	ref := &v1alpha1.LocalReference{Name: "own"}
	secret := workload.Files{From: object.Ref{Kind: "Secret", Name: "own"}, Data: map[string][]byte{
		heisenbridgeFile: []byte("hook: https://a.test/hunter2"), signalFile: []byte("hook: https://a.test/hunter2"),
	}}
	for _, obj := range []v1alpha1.Appservice{
		&v1alpha1.Heisenbridge{Spec: v1alpha1.HeisenbridgeSpec{Secret: ref}},
		&v1alpha1.MautrixSignal{Spec: v1alpha1.MautrixSignalSpec{Secret: ref}},
		&v1alpha1.Bridge{Spec: v1alpha1.BridgeSpec{Config: &v1alpha1.BridgeConfig{Secret: ref}}},
	} {
		obj.SetName("a")
		b := Of(obj)
		require.Equal(t, []object.Ref{secret.From}, workload.Refs("", b.Config))
		rendered, err := b.Render(Sources{Keys: keyring.Keys{}, Config: secret})
		require.NoError(t, err)
		assert.Contains(t, string(rendered.Files[signalFile])+string(rendered.Files[RegistrationFile]), "hunter2")
		assert.Contains(t, rendered.Secrets, "https://a.test/hunter2")
	}
}
