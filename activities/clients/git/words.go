package git

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

// Only the start of what a host says is shown, so only that is searched for secrets.
const maxWords = 400

// words returns the host's own message. Any other body, such as a proxy's error page, stays out.
func (e *exchange) words() string {
	var body map[string]any
	if json.Unmarshal(e.complaint, &body) == nil {
		if said := flatten([]any{body["message"], body["errors"], body["error"], body["error_description"]}); said != "" {
			return said
		}
	}
	return http.StatusText(e.response.StatusCode)
}

// flatten reads GitHub's lists of errors, and GitLab's maps from a field to its faults.
func flatten(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return value
	case []any:
		for _, element := range value {
			parts = append(parts, flatten(element))
		}
	case map[string]any:
		if message, ok := value["message"].(string); ok {
			return message
		}
		for _, field := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, field+" "+flatten(value[field]))
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func redact(words string, secrets ...string) string {
	return text.RedactEchoes(words[:min(len(words), maxWords)], secrets...)
}
