package synapse

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Other people's code reads these sections, so the names of their settings tell nothing.
var alwaysSecret = []string{"modules", "password_providers", "media_storage_providers", "spam_checker", "third_party_event_rules", "opentracing"}

// Render returns all of a revision but its bridges. It uses up the config. The image counts if the spec names none.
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
	files.Secret[secretsFile], files.Secret[KeySigning] = []byte(secret.String()), []byte(text.Trim(keys[KeySigning])+"\n")

	// The keys are part of it, so the hash confirms no guess at another secret.
	base.Config, base.Pod.Image = text.HashJSON([]any{base, files}), cmp.Or(c.spec.Image, image)
	base.Hash = text.Hash(base.Config, base.Pod.Image)

	// Any setting of a user's file may be a secret. This follows the hash, because where a setting is stored is no
	// reason for a restart.
	if c.spec.Homeserver.Values == nil {
		public, secret = c.doc.Split(func(key string, _ *yamldoc.Node) bool { return key != "server_name" })
		files.Public[homeserverFile], files.Secret[secretsFile] = public.String(), []byte(secret.String())
	}
	return base, files
}

// splitSecrets moves whole sections, because Synapse merges its files only at the top level.
func splitSecrets(doc *yamldoc.Node) (public, secret *yamldoc.Node) {
	secrets := map[string]bool{}
	for _, value := range doc.Secrets() {
		secrets[value] = true
	}
	return doc.Split(func(key string, section *yamldoc.Node) bool {
		holdsOne := slices.Contains(alwaysSecret, key) || len(yamldoc.From(yamldoc.Map{key: section}).Secrets()) > 0
		// An anchor may have given a secret its value in a section of any name.
		section.Walk(func(_ []string, scalar *yamldoc.Node) { holdsOne = holdsOne || secrets[scalar.Text()] })
		return holdsOne
	})
}

// Secrets returns what must not be repeated from the log of a Synapse that has these files.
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

// isMounted reports whether a value is a path that Pawl has set. A message has to name the file that Synapse failed on.
func isMounted(value string) bool {
	return path.Dir(value) == secretsDir || path.Dir(value) == configDir
}
