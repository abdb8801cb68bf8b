package automations

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/text"
)

// A longer list of fields is shortened to their parents, so that a status stays small.
const maxFieldsLength = 1024

// Fields are parts of a decoded JSON object. An empty path stands for all of it.
type Fields []expr.Path

// Below returns the fields under a prefix, without that. One that covers the prefix becomes the empty path.
func (f Fields) Below(prefix ...string) (below Fields) {
	for _, path := range f {
		if shared := min(len(path), len(prefix)); slices.Equal(path[:shared], prefix[:shared]) {
			below = append(below, path[shared:])
		}
	}
	return below
}

// Pick returns a copy of value with only the fields. The maps on the way to a missing field stay, as an expression can tell.
func (f Fields) Pick(value any) any {
	entries, isMap := value.(map[string]any)
	if !isMap || slices.ContainsFunc(f, func(path expr.Path) bool { return len(path) == 0 }) {
		return value
	}
	picked := map[string]any{}
	for _, path := range f {
		child, exists := entries[path[0]]
		if _, done := picked[path[0]]; exists && !done {
			picked[path[0]] = f.Below(path[0]).Pick(child)
		}
	}
	return picked
}

// FieldsOf returns the fields that a value sets. A list counts as a whole.
func FieldsOf(value any) (fields Fields) {
	entries, _ := value.(map[string]any)
	if len(entries) == 0 {
		return Fields{{}}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		for _, path := range FieldsOf(entries[name]) {
			fields = append(fields, append(expr.Path{name}, path...))
		}
	}
	return fields
}

// String writes the fields as in "/metadata/name /spec/facts". If they are too many, it writes fewer that cover them.
func (f Fields) String() string {
	for depth := 8; ; depth-- {
		var words []string
		for _, path := range f {
			var word strings.Builder
			for _, name := range path[:min(len(path), depth)] {
				word.WriteString("/" + url.PathEscape(name))
			}
			words = append(words, "/"+strings.TrimPrefix(word.String(), "/"))
		}
		slices.Sort(words)
		if written := strings.Join(slices.Compact(words), " "); len(written) <= maxFieldsLength {
			return written
		}
	}
}

// parseFields is the reverse of Fields.String.
func parseFields(written string) (fields Fields) {
	for word := range strings.FieldsSeq(written) {
		path := expr.Path{}
		if word != "/" {
			for name := range strings.SplitSeq(strings.TrimPrefix(word, "/"), "/") {
				name, _ = url.PathUnescape(name) // At worst another field is watched.
				path = append(path, name)
			}
		}
		fields = append(fields, path)
	}
	return fields
}

// Digest sums up values. With a key that others do not know, it confirms no guess at a secret among them.
func Digest(key string, values ...any) string { return text.KeyedHash(key, values, 8) }
