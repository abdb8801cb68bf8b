package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// field is a value in an old object. A converter settles a field by taking it, or by giving it a verdict with lose or
// drop. report names every field left unsettled. Nil is an absent or null field, and the methods accept it.
type field struct {
	path  string
	raw   any
	keys  map[string]*field
	items []*field

	secret, taken bool
	verdict       *Finding
}

var plainKey = regexp.MustCompile(`^[A-Za-z][-\w]*$`)

func pathTo(parent, key string) string {
	switch {
	case !plainKey.MatchString(key):
		return fmt.Sprintf("%s[%q]", parent, key)
	case parent == "":
		return key
	}
	return parent + "." + key
}

func newField(path string, raw any) *field {
	if raw == nil {
		return nil
	}
	f := &field{path: path, raw: raw}
	switch raw := raw.(type) {
	case map[string]any:
		f.keys = map[string]*field{}
		for key, value := range raw {
			if value != nil {
				f.keys[key] = newField(pathTo(path, key), value)
			}
		}
	case []any:
		f.items = []*field{}
		for i, item := range raw {
			if item != nil {
				f.items = append(f.items, newField(fmt.Sprintf("%s[%d]", path, i), item))
			}
		}
	}
	return f
}

func (f *field) settled() bool { return f == nil || f.taken || f.verdict != nil }

func (f *field) get(keys ...string) *field {
	for _, key := range keys {
		if f == nil {
			return nil
		}
		f = f.keys[key]
	}
	return f
}

// names returns the keys of a map, in order.
func (f *field) names() []string {
	if f == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(f.keys))
}

func (f *field) list() []*field {
	if f == nil {
		return nil
	}
	return f.items
}

func (f *field) children() []*field {
	children := slices.Clone(f.list())
	for _, name := range f.names() {
		children = append(children, f.keys[name])
	}
	return children
}

// peek returns a string, or "", and settles nothing.
func (f *field) peek() string {
	if f == nil {
		return ""
	}
	text, _ := f.raw.(string)
	return text
}

// texts returns the strings of a list, and settles nothing.
func (f *field) texts() (texts []string) {
	for _, item := range f.list() {
		texts = append(texts, item.peek())
	}
	return texts
}

// is compares a scalar, and settles nothing.
func (f *field) is(value any) bool { return f != nil && f.raw == value }

// mentions reports whether any string within it holds the word.
func (f *field) mentions(word string) bool {
	return strings.Contains(f.peek(), word) ||
		slices.ContainsFunc(f.children(), func(child *field) bool { return child.mentions(word) })
}

// empty is false for a map with an empty string, which may be a label.
func (f *field) empty() bool {
	isSet := func(child *field) bool { return child.is("") || !child.empty() }
	return f == nil || f.is("") || f.items != nil && len(f.items) == 0 ||
		f.keys != nil && !slices.ContainsFunc(f.children(), isSet)
}

// take returns a copy of the value for the caller to carry over, without what is settled and with secrets withheld.
func (f *field) take() any {
	if f.settled() {
		return nil
	}
	if f.withhold() {
		return withheld
	}
	f.taken = true
	switch {
	case f.keys != nil:
		entries := map[string]any{}
		for key, child := range f.keys {
			if !child.settled() {
				entries[key] = child.take()
			}
		}
		return entries
	case f.items != nil:
		items := []any{}
		for _, item := range f.items {
			if !item.settled() {
				items = append(items, item.take())
			}
		}
		return items
	}
	return f.raw
}

// takeIf takes a scalar that has the given value. The caller carries over its meaning in another form.
func (f *field) takeIf(value any) bool { return f.is(value) && f.take() != nil }

// lose reports a field that mattered and is not carried over.
func (f *field) lose(format string, args ...any) { f.judge(Lost, fmt.Sprintf(format, args...)) }

// drop reports a field that is not needed, and why.
func (f *field) drop(why string) { f.judge(Unneeded, why) }

// dropIf drops a scalar that asks for what Pawl does anyway.
func (f *field) dropIf(value any) {
	if f.is(value) {
		f.drop("Pawl does this anyway")
	}
}

func (f *field) judge(weight Weight, text string) {
	if f.empty() {
		weight, text = Unneeded, "it is empty"
	} else if weight == Lost && f.needless() {
		weight, text = Unneeded, "it holds only defaults"
	}
	if !f.settled() {
		f.verdict = &Finding{Weight: weight, Field: f.path, Text: text}
	}
}

// needless is empty, but for the fields within it that were dropped.
func (f *field) needless() bool {
	if f.verdict != nil {
		return f.verdict.Weight == Unneeded
	}
	matters := func(child *field) bool { return child.is("") || !child.needless() }
	return f.empty() || f.keys != nil && !slices.ContainsFunc(f.children(), matters)
}

func (f *field) touched() bool {
	return f.settled() || slices.ContainsFunc(f.children(), (*field).touched)
}

// report returns a finding for each largest part that was not taken. A field's verdict covers the unsettled fields
// within it.
func (f *field) report(covered bool) (findings []Finding) {
	if !covered && !f.touched() {
		f.lose("Pawl has no such field")
	}
	if f.verdict != nil {
		findings, covered = append(findings, *f.verdict), true
	}
	for _, child := range f.children() {
		findings = append(findings, child.report(covered)...)
	}
	return findings
}
