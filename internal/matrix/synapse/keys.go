package synapse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

// The keys of a Synapse's Secret. All but the first are named after their setting.
const (
	KeySigning      = "signing.key"
	keyMacaroon     = "macaroon_secret_key"
	keyForm         = "form_secret"
	keyRegistration = "registration_shared_secret"
)

// tokenKeys are the keys that are any random text. The shared secret is always set, so that the first of spec.users
// needs no restart.
var tokenKeys = []string{keyMacaroon, keyForm, keyRegistration}

// takeKeys removes the keys from the config, and notes each key that the user gives, inline or in a supplied file.
func (c *Config) takeKeys() error {
	c.doc.Default(c.Summary.ServerName+".signing.key", "signing_key_path")
	for _, name := range append([]string{KeySigning}, tokenKeys...) {
		setting := strings.ReplaceAll(name, ".", "_")
		inline, file := c.doc.Delete(setting), c.doc.Delete(setting+"_path")
		// Declared users need a shared secret that Pawl knows. The volume's is used only where the config asks for one.
		isNamed := inline.Text()+file.Text() != ""
		needsOurs := DeclaresAccounts(c.spec) || !isNamed
		if name == keyRegistration {
			c.namesSharedSecret = isNamed
		}
		if name != KeySigning && (name != keyRegistration || !needsOurs) {
			c.inherits = append(c.inherits, name)
		}
		if name == KeySigning && c.spec.Homeserver.KeysOnVolume {
			c.signingKeyFile = workload.OnVolume(file.Text())
		}
		value := inline.Text()
		if source, key, found := c.find(file.Text()); found && value == "" {
			decoded, err := text.Decode(source.Data[key])
			if err != nil {
				return source.Invalid(key, err)
			}
			value = text.Trim(decoded)
		}
		if value == "" {
			continue
		}
		if name == KeySigning && !keyring.IsSigningKey(value) {
			return cmp.Or(inline, file).Errorf("the signing key must be a line of `ed25519 <id> <32 bytes in base64>`")
		}
		c.given[name] = value
	}
	return nil
}

// GivesSigningKey reports whether the user supplied a signing key, or says that the volume has one.
func (c *Config) GivesSigningKey() bool { return c.given[KeySigning] != "" || c.signingKeyFile != "" }

// OnVolume names the keys that the pod reads from the volume, where Pawl cannot see them.
type OnVolume struct {
	SigningKey string `json:"signingKey"`
	// Settings name the generated keys that the volume's homeserver.yaml overrides, if it has them.
	Settings []string `json:"settings,omitempty"`
}

// onVolume returns nil once the Secret of keys has a signing key.
func (c *Config) onVolume(keys keyring.Keys) *OnVolume {
	if c.signingKeyFile == "" || text.Trim(keys[KeySigning]) != "" {
		return nil
	}
	isGiven := func(name string) bool { return c.given[name] != "" }
	return &OnVolume{SigningKey: c.signingKeyFile, Settings: slices.DeleteFunc(slices.Clone(c.inherits), isGiven)}
}

// FillKeys adds the keys that the config gives or needs to the stored keys. It never replaces a signing key, and
// generates one only for a new server.
func (c *Config) FillKeys(keys keyring.Keys, secret fmt.Stringer) error {
	stored, given := text.Trim(keys[KeySigning]), c.given[KeySigning]
	mayBeOnVolume := c.signingKeyFile != "" && stored == ""
	if len(keys) > 0 && !mayBeOnVolume && !keyring.IsSigningKey(stored) {
		return step.Permanent("DataLost", "the key %s of %s is missing or damaged. "+
			"No new one is made, because other servers know the old one: restore it", KeySigning, secret)
	}
	if stored != "" && given != "" && stored != given {
		return step.Permanent("SigningKeyDiffers", "homeserver.yaml gives another signing key than the one in %s, "+
			"which other servers know: remove it from the config, or, to replace the key, "+
			"put the new one in that Secret too", secret)
	}
	if given != "" || !mayBeOnVolume {
		keys.Once(KeySigning, func() string { return cmp.Or(given, keyring.SigningKey()) })
	}
	c.dropRevokedSharedSecret(keys)
	for _, name := range tokenKeys {
		keys[name] = cmp.Or(c.given[name], keys[name], keyring.Token())
	}
	delete(keys, keyOrigin)
	if isGiven := c.given[keyRegistration] != ""; isGiven || !c.namesSharedSecret {
		keys[keyOrigin] = originMark(isGiven, keys)
	}
	return nil
}

// keyOrigin tells whether the stored shared secret came from the config. With `values` alone it is left out.
const keyOrigin = keyRegistration + ".origin"

func originMark(isGiven bool, keys keyring.Keys) string {
	return text.Hash(strconv.FormatBool(isGiven), keys[keyRegistration])
}

// dropRevokedSharedSecret drops a shared secret that has left the config, perhaps because it had leaked. It would still
// make administrators. Without a mark, a config that names none shows that the stored one was switched off.
func (c *Config) dropRevokedSharedSecret(keys keyring.Keys) {
	if keys[keyOrigin] == originMark(true, keys) || keys[keyOrigin] == "" && !c.namesSharedSecret {
		delete(keys, keyRegistration)
	}
}
