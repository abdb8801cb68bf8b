package catalog

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
)

// Write writes the catalog as JSON lines that load to an equal catalog. Equal catalogs give equal bytes.
func (c *Catalog) Write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	for p := range c.Packages() {
		for _, o := range p.objects() {
			if err := encoder.Encode(o); err != nil {
				return err
			}
		}
	}
	return buffered.Flush()
}

func (p *Package) objects() []object {
	var bundles []object
	var deprecations []item
	deprecate := func(schema, name, message string) {
		if message != "" {
			deprecations = append(deprecations, item{Reference: reference{schema, word(name)}, Message: message})
		}
	}
	deprecate(schemaPackage, "", p.Deprecation)
	entries := map[string][]item{}
	for _, b := range p.Bundles {
		bundles = append(bundles, object{Schema: schemaBundle, Package: p.Name, Name: word(b.Name),
			Image: b.Image, Properties: b.AllProperties()})
		deprecate(schemaBundle, b.Name, b.Deprecation)
		for _, e := range b.Entries {
			entry := item{Name: b.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange}
			entries[e.Channel] = append(entries[e.Channel], entry)
		}
	}
	all := []object{{Schema: schemaPackage, Name: word(p.Name), DefaultChannel: word(p.DefaultChannel)}}
	for _, channel := range p.Channels {
		name := channel.Name
		all = append(all, object{Schema: schemaChannel, Package: p.Name, Name: word(name), Entries: entries[name]})
		deprecate(schemaChannel, name, channel.Deprecation)
	}
	all = append(all, bundles...)
	if deprecations != nil {
		all = append(all, object{Schema: schemaDeprecations, Package: p.Name, Entries: deprecations})
	}
	return all
}

// Digest names the content, however its files were laid out.
func (c *Catalog) Digest() string {
	c.digestOnce.Do(func() {
		hash := sha256.New()
		_ = c.Write(hash) // A hash takes anything.
		c.digest = "sha256:" + hex.EncodeToString(hash.Sum(nil))
	})
	return c.digest
}

// MarshalJSON gives the catalog as a list of its objects.
func (c *Catalog) MarshalJSON() ([]byte, error) {
	var all []object
	for p := range c.Packages() {
		all = append(all, p.objects()...)
	}
	return json.Marshal(all)
}

// UnmarshalJSON reads what MarshalJSON gives.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var objects []json.RawMessage
	if err := json.Unmarshal(data, &objects); err != nil {
		return err
	}
	loaded, err := Load(context.Background(), "catalog.json", bytes.NewReader(slices.Concat(objects...)))
	if err == nil {
		c.packages, c.sorted = loaded.packages, loaded.sorted
		c.providers, c.warnings = loaded.providers, loaded.warnings
	}
	return err
}
