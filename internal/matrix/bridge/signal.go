package bridge

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/appservice"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	signalImage = "dock.mau.dev/mautrix/signal:v26.08"
	signalFile  = "config.yaml"

	mautrixLive  = "/_matrix/mau/live"
	mautrixReady = "/_matrix/mau/ready"
	// exampleDatabase is what the bridge's own example config holds.
	exampleDatabase = "postgres://user:password@host/database?sslmode=disable"
)

// With a read-only config the bridge would generate these keys at each start. A new pickle key would lock the bridge
// out of its own encrypted data.
var signalKeys = []struct {
	section, setting string
	generate         func() string
}{
	{"encryption", "pickle_key", keyring.Token},
	{"provisioning", "shared_secret", keyring.Token},
	{"public_media", "signing_key", keyring.Token},
	{"direct_media", "server_key", keyring.SigningKey},
}

var usernameTemplate = regexp.MustCompile(`^([-a-z0-9_.=/]*)\{\{ *\. *\}\}([-a-z0-9_.=/]*)$`)

func mautrixSignal(m *v1alpha1.MautrixSignal) Bridge {
	ref := object.MautrixSignal.Ref(m.Namespace, m.Name)
	return Bridge{
		Ref: ref, Former: workload.FormerOf(ref, m.Spec.CreationPolicy), Port: 29328, stem: stemOf(m.Name, "signal"),
		DefaultImage: signalImage, Data: &m.Spec.DataSpec, HasVolume: true,
		Names:  workload.Names{Claim: m.Spec.ExistingClaim},
		Config: configInput("spec", m.Spec.ConfigMap, m.Spec.Secret),
		render: func(r *rendering) error { return renderSignal(r, m.Spec) },
	}
}

func renderSignal(r *rendering, spec v1alpha1.MautrixSignalSpec) error {
	doc, err := r.ownFile(signalFile)
	if err != nil {
		return err
	}
	if old := cmp.Or(doc.Get("signal", "socket_path"), doc.Get("appservice", "database")); old != nil {
		return step.Permanent("LegacyConfig", "%s in %s: %v", signalFile, r.Sources.Config.From, old.Errorf(
			"this is the old layout from the time of signald, which mautrix-signal no longer reads. "+
				"Start from the example that `mautrix-signal -e` writes, or leave spec.configMap out"))
	}
	id, botName := r.identity(doc.Get("appservice", "id"), doc.Get("appservice", "bot", "username"))
	if spec.UserPrefix != "" || doc.Get("appservice", "username_template").IsNull() {
		doc.Set(cmp.Or(string(spec.UserPrefix), r.stem+"_")+"{{.}}", "appservice", "username_template")
	}
	template := doc.Get("appservice", "username_template")
	around := usernameTemplate.FindStringSubmatch(template.Text())
	if around == nil || around[1]+around[2] == "" {
		err := template.Errorf("appservice.username_template must be shaped like signal_{{.}}")
		return r.Sources.Config.Invalid(signalFile, err)
	}

	doc.Set(r.HomeserverURL(), "homeserver", "address")
	doc.Set(r.ServerName, "homeserver", "domain")
	doc.Default("standard", "homeserver", "software")
	doc.Set(id, "appservice", "id")
	doc.Set(botName, "appservice", "bot", "username")
	doc.Set(r.URL(), "appservice", "address")
	doc.Set("0.0.0.0", "appservice", "hostname") // Go listens on both address families for this.
	doc.Set(int(r.Port), "appservice", "port")
	doc.Set(r.asToken, "appservice", keyASToken)
	doc.Set(r.hsToken, "appservice", keyHSToken)
	doc.Default(true, "appservice", "ephemeral_events")
	doc.Default([]any{yamldoc.Map{"type": "stdout", "format": "pretty"}}, "logging", "writers")
	// The default is trace, at which the bridge logs decrypted messages.
	doc.Default("info", "logging", "min_level")
	fitSignalDatabase(doc)
	fitSignalPermissions(doc, r.ServerName, spec.Admins)
	for _, key := range signalKeys {
		name, given := key.section+"."+key.setting, doc.Get(key.section, key.setting).Text()
		if given == "disable" {
			continue
		}
		if given != "" && given != "generate" {
			if stored := r.Keys[name]; key.setting == "pickle_key" && stored != "" && stored != given {
				return step.Permanent("PickleKeyDiffers", "%s gives another %s than Secret %s, and the bridge's data "+
					"may be encrypted with that one: remove it from the config, or, to replace the key, "+
					"put the new one in that Secret too", signalFile, name, r.Names.KeysSecret().Name)
			}
			r.Keys[name] = given
		}
		doc.Set(r.Keys.Once(name, key.generate), key.section, key.setting)
	}

	domain, ephemeral := ":"+appservice.ServerName+"$", doc.Get("appservice", "ephemeral_events").Truthy()
	r.registration = yamldoc.From(yamldoc.Map{
		// As in the bridge's own generator, the bot is not the sender.
		"id": id, "sender_localpart": botName + "-sender", "rate_limited": false,
		"receive_ephemeral": ephemeral, "de.sorunome.msc2409.push_ephemeral": ephemeral,
		"org.matrix.msc3202": doc.Get("encryption", "appservice").Truthy(),
		"io.element.msc4190": doc.Get("encryption", "msc4190").Truthy(),
		"namespaces": yamldoc.Map{"users": []any{
			exclusive("^@" + regexp.QuoteMeta(botName) + domain),
			exclusive("^@" + regexp.QuoteMeta(around[1]) + ".*" + regexp.QuoteMeta(around[2]) + domain),
		}},
	})
	r.origin, r.botName, r.Files[signalFile] = signalFile, botName, []byte(doc.String())
	r.Process = workload.Process{
		// The image's own entrypoint would write a registration with new tokens.
		Command: []string{"/usr/bin/mautrix-signal"},
		Args:    []string{"-c", path.Join(configDir, signalFile), "--no-update"},
		User:    defaultUser, LivePath: mautrixLive, ReadyPath: mautrixReady,
	}
	return nil
}

// fitSignalDatabase puts SQLite's file on the volume, and uses that unless the user names a PostgreSQL.
func fitSignalDatabase(doc *yamldoc.Node) {
	uri := doc.Get("database", "uri").Text()
	if uri == "" || uri == exampleDatabase {
		uri = "signal.db"
	} else if !strings.HasPrefix(doc.Get("database", "type").Text(), "sqlite") {
		return
	}
	file, options, _ := strings.Cut(strings.TrimPrefix(uri, "file:"), "?")
	doc.Set("sqlite3-fk-wal", "database", "type")
	doc.Set("file:"+workload.OnVolume(file)+"?"+cmp.Or(options, "_txlock=immediate"), "database", "uri")
}

// fitSignalPermissions admits the homeserver's users, unless the user's file has permissions of its own.
func fitSignalPermissions(doc *yamldoc.Node, serverName string, admins []v1alpha1.UserID) {
	permissions := doc.Get("bridge", "permissions")
	permissions.Delete("example.com")
	permissions.Delete("@admin:example.com")
	named := false
	for who := range permissions.Entries() {
		named = named || who != "*"
	}
	if !named {
		doc.Set("user", "bridge", "permissions", serverName)
	}
	for _, admin := range slices.Sorted(slices.Values(admins)) {
		doc.Set("admin", "bridge", "permissions", string(admin))
	}
}
