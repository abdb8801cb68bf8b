package manifest

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/text"
)

// These find a field in YAML, JSON, Jsonnet or HCL that need not parse. The value is empty if it is an expression.
var (
	apiVersionField = regexp.MustCompile(`\bapiVersion["']?\s*[:=][ \t]*["']?([-.\w]*)`)
	kindField       = regexp.MustCompile(`\bkind["']?\s*[:=][ \t]*["']?(\w*)`)
)

func valuesOf(field *regexp.Regexp, content string) (values []string) {
	for _, match := range field.FindAllStringSubmatch(content, -1) {
		values = append(values, match[1])
	}
	return values
}

// textOf also returns something to search for a file that is not in a known encoding.
func textOf(file []byte) string {
	if content, err := text.Decode(file); err == nil {
		return content
	}
	return strings.ReplaceAll(string(file), "\x00", "")
}

// mentionsGroup reports whether a file names one of the groups anywhere, as a patch for an object must.
func (s *Search) mentionsGroup(file []byte) bool {
	content := textOf(file)
	return slices.ContainsFunc(s.Groups, func(group string) bool { return strings.Contains(content, group) })
}

// seemsToHold guesses from the text whether a file holds an object of one of the Kinds.
func (s *Search) seemsToHold(file []byte) bool {
	content := textOf(file)
	if !strings.Contains(content, "metadata") && !s.mentionsGroup(file) {
		return false
	}
	groups, kinds := valuesOf(apiVersionField, content), valuesOf(kindField, content)
	isOpen := func(values []string) bool { return len(values) == 0 || slices.Contains(values, "") }
	return slices.ContainsFunc(s.Kinds, func(kind schema.GroupKind) bool {
		hasGroup, hasKind := slices.Contains(groups, kind.Group), slices.Contains(kinds, kind.Kind)
		return hasGroup && (hasKind || isOpen(kinds)) || hasKind && isOpen(groups)
	})
}

func (s *Search) hasKind(name string) bool {
	return slices.ContainsFunc(s.Kinds, func(kind schema.GroupKind) bool { return kind.Kind == name })
}
