package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"pawl.dev/pawl/internal/core/text"
)

const (
	maxWarnings    = 20
	maxWarning     = 400
	maxDeprecation = 500
)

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

func (w *warnings) list() []string {
	list := slices.Sorted(slices.Values(w.first))
	if w.more > 0 {
		list = append(list, fmt.Sprintf("and %d more", w.more))
	}
	return list
}

// build joins the drafts into a catalog. One without a package is refused, so that an error page cannot replace a good one.
func (l *loader) build() (*Catalog, error) {
	c := &Catalog{packages: map[string]*Package{}, providers: map[GVK][]string{}}
	for _, name := range slices.Sorted(maps.Keys(l.drafts)) {
		p := l.buildPackage(name, l.drafts[name])
		c.packages[name] = p
		for _, bundle := range p.Bundles {
			for _, gvk := range bundle.Provides {
				if names := c.providers[gvk]; len(names) == 0 || names[len(names)-1] != name {
					c.providers[gvk] = append(names, name)
				}
			}
		}
	}
	c.warnings = l.warnings.list()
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
		l.enter(channels[channel], bundles)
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

// unique returns values by name. Copies count as one. Values that differ under one name are left out, since either may be the wrong one.
func unique[T any](w *warnings, schema string, all []placed[T], nameOf func(T) string) map[string]placed[T] {
	byName := make(map[string]placed[T], len(all))
	var contested []string
	for _, next := range all {
		name := nameOf(next.value)
		if first, seen := byName[name]; !seen {
			byName[name] = next
		} else if !reflect.DeepEqual(first.value, next.value) {
			w.add(next.place, "%s %q is left out: it differs from that in line %d of %s", schema, name, first.line, first.file)
			contested = append(contested, name)
		}
	}
	for _, name := range contested {
		delete(byName, name)
	}
	return byName
}

// enter gives each bundle of a channel its entry.
func (l *loader) enter(channel placed[object], bundles map[string]placed[*Listing]) {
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
