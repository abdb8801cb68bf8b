package synapse

import (
	"fmt"
	"regexp"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

// settingsInputs returns an input for each entry of settingsFrom.
func settingsInputs(homeserver v1alpha1.Homeserver) (inputs []workload.Input) {
	for i, source := range homeserver.SettingsFrom {
		field := fmt.Sprintf("spec.homeserver.settingsFrom[%d].", i)
		if ref := source.SecretKeyRef; ref != nil {
			inputs = append(inputs, workload.SecretInput(field+"secretKeyRef", &ref.LocalReference))
		} else if ref := source.ConfigMapKeyRef; ref != nil {
			inputs = append(inputs, workload.ConfigMapInput(field+"configMapKeyRef", &ref.LocalReference))
		}
	}
	return inputs
}

// readFirst reads what the settings are merged over. It returns the object that holds the file, if any.
func (c *Config) readFirst(configMap, secret workload.Files) (own workload.Files, err error) {
	_, inConfigMap := configMap.Data[homeserverFile]
	_, inSecret := secret.Data[homeserverFile]
	switch values := c.spec.Homeserver.Values; {
	case values != nil && inSecret:
		return own, step.Permanent("InvalidSpec", "%s has a %s, which spec.homeserver.values would hide: "+
			"remove one of them, or name that key in settingsFrom", secret.From, homeserverFile)
	case values != nil:
		c.doc = fromValues(values)
		return own, nil
	case !inConfigMap && (inSecret || !configMap.Named()):
		own = secret
	default:
		own = configMap
	}
	c.doc, err = own.Parse(homeserverFile)
	return own, err
}

// mergeSettings merges each entry of settingsFrom, and then the spec's own settings.
func (c *Config) mergeSettings(sources []workload.Files) error {
	homeserver := c.spec.Homeserver
	for i, source := range sources {
		ref := homeserver.SettingsFrom[i].SecretKeyRef
		if ref == nil {
			ref = homeserver.SettingsFrom[i].ConfigMapKeyRef
		}
		over, err := source.Parse(ref.Key)
		if err != nil {
			return err
		}
		over.SetOrigin(fmt.Sprintf("%s in %s", ref.Key, source.From), true)
		if err := c.merge(over); err != nil {
			return err
		}
	}
	if homeserver.Settings == nil || len(homeserver.Settings.Raw) == 0 {
		return nil
	}
	const field = "spec.homeserver.settings"
	over, err := yamldoc.Parse(homeserver.Settings.Raw)
	if err != nil {
		return step.Permanent("InvalidSpec", "%s: %v", field, err)
	}
	over.SetOrigin(field, false)
	return c.merge(over)
}

func (c *Config) merge(over *yamldoc.Node) error {
	if err := c.checkNames(over); err != nil {
		return err
	}
	name := over.Get("server_name")
	if values := c.spec.Homeserver.Values; values != nil && name != nil && name.Text() != values.ServerName {
		return name.Errorf("server_name differs from spec.homeserver.values.serverName: remove it")
	}
	// One driver's arguments mean something else to another.
	driver, earlier := over.Get("database", "name"), c.doc.Get("database", "name")
	if driver != nil && earlier != nil && driver.Text() != earlier.Text() {
		c.doc.Delete("database")
		c.doc.Delete("database_path")
	}
	dropOtherForms(c.doc, over)
	c.doc.Merge(over)
	if _, err := yamldoc.Parse([]byte(c.doc.String())); err != nil {
		return over.Errorf("with these settings, the config passes the limit of %d KiB", yamldoc.MaxSize>>10)
	}
	return nil
}

// twoForms matches the secrets that are given either inline or as the path of a file. Synapse refuses both at once.
var twoForms = regexp.MustCompile(`(secret|password|key|keys)(_path)?$`)

// dropOtherForms removes from doc the other form of each secret that over sets.
func dropOtherForms(doc, over *yamldoc.Node) {
	earlier := map[string]*yamldoc.Node{}
	for key, value := range doc.Entries() {
		earlier[key] = value
	}
	for key, value := range over.Entries() {
		other, isPath := strings.CutSuffix(key, "_path")
		if !isPath {
			other += "_path"
		}
		if earlier[other] != nil && !value.IsNull() && twoForms.MatchString(key) {
			doc.Delete(other)
		}
		if earlier[key].IsMap() {
			dropOtherForms(earlier[key], value)
		}
	}
}
