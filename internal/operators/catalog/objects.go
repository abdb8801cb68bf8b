package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"pawl.dev/pawl/internal/core/text"
)

const (
	schemaPackage      = "olm.package"
	schemaChannel      = "olm.channel"
	schemaBundle       = "olm.bundle"
	schemaDeprecations = "olm.deprecations"

	maxName        = 253
	maxWarnings    = 20
	maxWarning     = 400
	maxDeprecation = 500
)

// object has the fields of all schemas that matter, as they are read and written.
type object struct {
	Schema         string     `json:"schema"`
	Package        string     `json:"package,omitempty"`
	Name           word       `json:"name,omitempty"`
	DefaultChannel word       `json:"defaultChannel,omitempty"`
	Image          string     `json:"image,omitempty"`
	Entries        []item     `json:"entries,omitempty"`
	Properties     []Property `json:"properties,omitempty"`
}

// item is an entry of a channel, or of a list of deprecations.
type item struct {
	Name      string    `json:"name,omitempty"`
	Replaces  string    `json:"replaces,omitempty"`
	Skips     []string  `json:"skips,omitempty"`
	SkipRange string    `json:"skipRange,omitempty"`
	Reference reference `json:"reference,omitzero"`
	Message   string    `json:"message,omitempty"`
}

type reference struct {
	Schema string `json:"schema"`
	Name   word   `json:"name,omitempty"`
}

// word is a string that YAML may have taken for a number, such as the channel 4.10.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if data[0] >= '0' && data[0] <= '9' {
		*w = word(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(w))
}

// loader gathers objects, which come in any order.
type loader struct {
	// room is how many more bytes may be read.
	room     int
	objects  int
	drafts   map[string]*draft
	warnings warnings
	gvks     gvkCache
}

// draft is what has been read of one package.
type draft struct {
	defaultChannel string
	channels       []placed[object]
	bundles        []placed[*Listing]
	deprecations   []item
}

type placed[T any] struct {
	place
	value T
}

func newLoader() *loader {
	return &loader{room: MaxBytes, drafts: map[string]*draft{}, gvks: gvkCache{gvks: map[string]GVK{}}}
}

// add takes in one JSON value. A fault that leaves the rest of the file readable is only a warning.
func (l *loader) add(at place, value []byte) error {
	if !bytes.HasPrefix(value, []byte("{")) {
		return at.fault("a catalog holds objects with a schema, one after another with no list around them "+
			"and no // comments, and this is none%s", ignoreHint(at.file))
	}
	l.objects++
	if l.objects > maxObjects {
		return at.fault("the catalog has more than the limit of %d objects", maxObjects)
	}
	var o object
	err := json.Unmarshal(value, &o)
	if err != nil {
		// Decoding may have stopped before the schema, and another schema may use these fields as it likes.
		var head struct{ Schema any }
		_ = json.Unmarshal(value, &head) // The value is an object.
		o.Schema, _ = head.Schema.(string)
	}
	switch {
	case o.Schema == "":
		l.warnings.add(at, "an object is left out, as it has no schema")
		return nil
	case !slices.Contains([]string{schemaPackage, schemaChannel, schemaBundle, schemaDeprecations}, o.Schema):
		return nil
	case err == nil:
		err = l.addToDraft(at, o)
	}
	if err != nil {
		l.warnings.add(at, "%s %q is left out: %s", o.Schema, cmp.Or(string(o.Name), o.Package), describeError(err))
	}
	return nil
}

// addToDraft puts an object in the draft of its package.
func (l *loader) addToDraft(at place, o object) error {
	if o.Schema == schemaPackage {
		o.Package = string(o.Name)
	}
	if o.Name == "" && o.Schema != schemaDeprecations {
		return errors.New("it has no name")
	}
	if !isName(o.Package) || !isName(cmp.Or(string(o.Name), o.Package)) {
		return fmt.Errorf("its package and name must each be 1 to %d printable characters", maxName)
	}
	d := cmp.Or(l.drafts[o.Package], &draft{})
	switch o.Schema {
	case schemaPackage:
		d.defaultChannel = max(d.defaultChannel, string(o.DefaultChannel))
	case schemaChannel:
		d.channels = append(d.channels, placed[object]{at, object{Name: o.Name, Entries: o.Entries}})
	case schemaDeprecations:
		d.deprecations = append(d.deprecations, o.Entries...)
	case schemaBundle:
		listing, err := l.gvks.readBundle(o)
		if err != nil {
			return err
		}
		d.bundles = append(d.bundles, placed[*Listing]{at, listing})
	}
	l.drafts[o.Package] = d
	return nil
}

// isName keeps out what could not be shown in a status or on a terminal.
func isName(s string) bool {
	return s != "" && len(s) <= maxName && !strings.ContainsFunc(s, unicode.IsControl)
}

// describeError words a decoder's error without Go's types.
func describeError(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("%s cannot be of the type %s", cmp.Or(wrong.Field, "its value"), wrong.Value)
	}
	return err.Error()
}

func ignoreHint(file string) string {
	extensions := []string{".json", ".jsonl", ".yaml", ".yml", ".gz"}
	if strings.Contains(file, "://") || slices.Contains(extensions, path.Ext(file)) {
		return ""
	}
	return ". If the file is no part of the catalog, list it in " + ignoreFile
}

// warnings keeps the first few, and counts the rest.
type warnings struct {
	first []string
	more  int
}

func (w *warnings) add(at place, format string, args ...any) {
	if len(w.first) == maxWarnings {
		w.more++
		return
	}
	w.first = append(w.first, text.Line(at.fault(format, args...).Error(), maxWarning))
}

// build joins the drafts into a catalog. It refuses a catalog with no package, so that a server's error page cannot
// replace a good catalog.
func (l *loader) build() (*Catalog, error) {
	c := &Catalog{packages: map[string]*Package{}, providers: map[GVK][]string{}}
	for _, name := range slices.Sorted(maps.Keys(l.drafts)) {
		p := l.buildPackage(name, l.drafts[name])
		c.packages[name], c.sorted = p, append(c.sorted, p)
		for _, bundle := range p.Bundles {
			for _, gvk := range bundle.Provides {
				if names := c.providers[gvk]; len(names) == 0 || names[len(names)-1] != name {
					c.providers[gvk] = append(names, name)
				}
			}
		}
	}
	c.warnings = slices.Sorted(slices.Values(l.warnings.first))
	if more := l.warnings.more; more > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("and %d more", more))
	}
	switch {
	case len(c.packages) > 0:
		return c, nil
	case len(c.warnings) > 0:
		return nil, &Error{Cause: "the catalog has no package: " + c.warnings[0]}
	}
	return nil, &Error{Cause: "the catalog has no package"}
}

func (l *loader) buildPackage(name string, d *draft) *Package {
	p := &Package{Name: name, DefaultChannel: d.defaultChannel}
	bundles := unique(&l.warnings, schemaBundle, d.bundles, func(b *Listing) string { return b.Name })
	channels := unique(&l.warnings, schemaChannel, d.channels, func(c object) string { return string(c.Name) })
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		p.Channels = append(p.Channels, &Channel{Name: channel})
		l.addEntries(channels[channel], bundles)
	}
	for _, name := range slices.Sorted(maps.Keys(bundles)) {
		if bundle := bundles[name]; len(bundle.value.Entries) == 0 {
			l.warnings.add(bundle.place, "%s %q is left out: it is in no channel", schemaBundle, name)
		} else {
			p.Bundles = append(p.Bundles, bundle.value)
		}
	}
	slices.SortStableFunc(p.Bundles, func(a, b *Listing) int { return b.Compare(a) })

	for _, entry := range d.deprecations {
		var message *string
		switch name := string(entry.Reference.Name); {
		case entry.Reference.Schema == schemaPackage:
			message = &p.Deprecation
		case entry.Reference.Schema == schemaChannel && p.Channel(name) != nil:
			message = &p.Channel(name).Deprecation
		case entry.Reference.Schema == schemaBundle && bundles[name].value != nil:
			message = &bundles[name].value.Deprecation
		default:
			continue
		}
		// Of two messages, the choice must not depend on the order of the files.
		*message = max(*message, cmp.Or(text.Line(entry.Message, maxDeprecation), "It is deprecated."))
	}
	return p
}

// unique returns values by name. Equal values count once. Different values with one name are all left out, since any of
// them may be the wrong one.
func unique[T any](w *warnings, schema string, all []placed[T], nameOf func(T) string) map[string]placed[T] {
	byName := make(map[string]placed[T], len(all))
	var contested []string
	for _, next := range all {
		name := nameOf(next.value)
		if first, seen := byName[name]; !seen {
			byName[name] = next
		} else if !reflect.DeepEqual(first.value, next.value) {
			w.add(next.place, "%s %q is left out: it differs from that in line %d of %s",
				schema, name, first.line, first.file)
			contested = append(contested, name)
		}
	}
	for _, name := range contested {
		delete(byName, name)
	}
	return byName
}

// addEntries gives each bundle of a channel its Entry.
func (l *loader) addEntries(channel placed[object], bundles map[string]placed[*Listing]) {
	name := string(channel.value.Name)
	for _, entry := range channel.value.Entries {
		bundle := bundles[entry.Name].value
		switch {
		case bundle == nil:
			l.warnings.add(channel.place, "the channel %q lists %q, but there is no such bundle", name, entry.Name)
		case len(bundle.Entries) > 0 && bundle.Entries[len(bundle.Entries)-1].Channel == name:
			l.warnings.add(channel.place, "the channel %q lists %q twice, and only the first counts", name, entry.Name)
		default:
			if len(entry.Skips) == 0 {
				entry.Skips = nil
			}
			bundle.Entries = append(bundle.Entries, Entry{name, entry.Replaces, entry.Skips, entry.SkipRange})
		}
	}
}
