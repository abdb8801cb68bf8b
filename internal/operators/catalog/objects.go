package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

const (
	schemaPackage      = "olm.package"
	schemaChannel      = "olm.channel"
	schemaBundle       = "olm.bundle"
	schemaDeprecations = "olm.deprecations"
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

// word is a string that YAML may have taken for a number, as the channel 4.10.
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
	shared   shared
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
	return &loader{room: MaxBytes, drafts: map[string]*draft{}, shared: newShared()}
}

// add takes in one JSON value. A fault that leaves the rest of the file readable is only a warning.
func (l *loader) add(at place, value []byte) error {
	if !bytes.HasPrefix(value, []byte("{")) {
		return at.fault("a catalog holds objects with a schema, one after another with no list around them and no // comments, and this is none%s", ignoreHint(at.file))
	}
	if l.objects++; l.objects > maxObjects {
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
		err = l.file(at, o)
	}
	if err != nil {
		l.warnings.add(at, "%s %q is left out: %s", o.Schema, cmp.Or(string(o.Name), o.Package), plainly(err))
	}
	return nil
}

// file puts an object in the draft of its package.
func (l *loader) file(at place, o object) error {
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
		listing, err := l.shared.readBundle(o)
		if err != nil {
			return err
		}
		d.bundles = append(d.bundles, placed[*Listing]{at, listing})
	}
	l.drafts[o.Package] = d
	return nil
}

const maxName = 253

// isName keeps out what could not be shown in a status or on a terminal.
func isName(s string) bool {
	return s != "" && len(s) <= maxName && !strings.ContainsFunc(s, unicode.IsControl)
}

// plainly words a decoder's error without Go's types.
func plainly(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("%s cannot be of the type %s", cmp.Or(wrong.Field, "its value"), wrong.Value)
	}
	return err.Error()
}

func ignoreHint(file string) string {
	if strings.Contains(file, "://") || slices.Contains([]string{".json", ".jsonl", ".yaml", ".yml", ".gz"}, path.Ext(file)) {
		return ""
	}
	return ". If the file is no part of the catalog, list it in " + ignoreFile
}
