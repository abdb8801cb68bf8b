package synapse

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Third-party code reads these sections, so the name of a setting does not tell whether it is a secret.
var alwaysSecret = []string{
	"modules", "password_providers", "media_storage_providers", "spam_checker", "third_party_event_rules",
	"opentracing",
}

// Render returns a revision without its bridges. It modifies the config. image applies if the spec names none.
func (c *Config) Render(keys keyring.Keys, platform workload.Platform, image string) (Base, Files) {
	base := Base{
		ServerName: c.Summary.ServerName, Database: c.Database(), Own: c.own, OnVolume: c.onVolume(keys),
		Pod: workload.Settings{WorkloadSpec: c.spec.WorkloadSpec, Port: c.port, Platform: platform},
	}
	base.Pod.Image = ""

	if base.OnVolume != nil {
		c.doc.Set(base.OnVolume.SigningKey, "signing_key_path")
	} else {
		c.doc.Set(path.Join(secretsDir, KeySigning), "signing_key_path")
	}
	for _, name := range c.needs[1:] {
		c.doc.Set(keys[name], name)
	}
	public, secret := splitSecrets(c.doc)
	files := Files{
		Public: map[string]string{homeserverFile: public.String(), logFile: defaultLogConfig},
		Secret: maps.Clone(c.files),
	}
	files.Secret[secretsFile] = []byte(secret.String())
	files.Secret[KeySigning] = []byte(text.Trim(keys[KeySigning]) + "\n")

	// The hash covers the random keys, so it cannot confirm a guess at another secret.
	base.Config, base.Pod.Image = text.HashJSON([]any{base, files}), cmp.Or(c.spec.Image, image)
	base.Hash = text.Hash(base.Config, base.Pod.Image)

	// Any setting in a user's file may be a secret. The split comes after the hash, because moving a setting between
	// the ConfigMap and the Secret is no reason for a restart.
	if c.spec.Homeserver.Values == nil {
		public, secret = c.doc.Split(func(key string, _ *yamldoc.Node) bool { return key != "server_name" })
		files.Public[homeserverFile], files.Secret[secretsFile] = public.String(), []byte(secret.String())
	}
	return base, files
}

// splitSecrets moves whole sections, because Synapse merges its files only at the top level.
func splitSecrets(doc *yamldoc.Node) (public, secret *yamldoc.Node) {
	secrets := sets.New(doc.Secrets()...)
	return doc.Split(func(key string, section *yamldoc.Node) bool {
		isSecret := slices.Contains(alwaysSecret, key) || len(yamldoc.From(yamldoc.Map{key: section}).Secrets()) > 0
		// A YAML anchor in a section of any name may hold the value of a secret.
		section.Walk(func(_ []string, scalar *yamldoc.Node) { isSecret = isSecret || secrets.Has(scalar.Text()) })
		return isSecret
	})
}

// Secrets returns the values to redact from the log of a Synapse that runs with these files.
func (f Files) Secrets() []string {
	var secrets []string
	for _, key := range slices.Sorted(maps.Keys(f.Secret)) {
		if doc, err := yamldoc.Parse(f.Secret[key]); err == nil {
			secrets = append(secrets, slices.DeleteFunc(doc.Values(), isMounted)...)
		} else {
			secrets = append(secrets, strings.TrimSpace(string(f.Secret[key])))
		}
	}
	return secrets
}

// isMounted reports whether a value is a path that Pawl has set. Messages must name the file on which Synapse failed.
func isMounted(value string) bool {
	return path.Dir(value) == secretsDir || path.Dir(value) == configDir
}
